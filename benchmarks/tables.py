"""The parcel tables that the multiscale model is timed on, each with two classes and a number."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from measure import data_folder, hcp_table

import neuromultiscale as nms


class Table(NamedTuple):
    """`X` holds the parcels, and then any `covariates`."""

    hierarchy: Any
    X: pd.DataFrame
    classes: pd.Series
    number: pd.Series
    covariates: tuple[str, ...] = ()
    groups: pd.Series | None = None

    def rows(self, kept: Any) -> "Table":
        parts = {name: getattr(self, name) for name in ("X", "classes", "number", "groups")}
        return self._replace(**{k: each[kept] for k, each in parts.items() if each is not None})

    def complete(self) -> "Table":
        """The peers take no missing values."""
        return self.rows(self.X.notna().all(axis=1) & self.number.notna() & self.classes.notna())


def hcp(measure: str, number: str = "CogTotalComp_Unadj") -> Table:
    hierarchy, X, people = hcp_table(measure)
    return Table(hierarchy, X, people["Gender"], people[number]).complete()


def hcp_adjusted() -> Table:
    hierarchy, X, people = hcp_table("thickness")
    X = X.join(people[["FS_IntraCranial_Vol", "Age"]])
    covariates = "FS_IntraCranial_Vol", "Age"
    return Table(
        hierarchy, X, people["Gender"], people["CogTotalComp_Unadj"], covariates
    ).complete()


def fcon1000(by_site: bool = False) -> Table:
    atlas = nms.load_atlas("destrieux")
    path = data_folder() / "cohorts/fcon1000_destrieux_thickness.csv"
    X = nms.load_parcel_table(path, atlas)
    people = nms.load_phenotypes(path).loc[X.index]
    sites = people["site"] if by_site else None
    return Table(atlas.hierarchy, X, people["sex"], people["age"], groups=sites).complete()


def hands() -> Table:
    """Right against left hand in 30 subjects' task betas. The classes separate."""
    atlas = nms.load_atlas("glasser360")
    path = data_folder() / "task/hcp_conditions_glasser360.csv"
    X = nms.load_parcel_table(path, atlas, session="condition")
    condition = X.index.get_level_values("session").to_series(X.index)
    table = Table(atlas.hierarchy, X, condition, 1.0 * (condition == "MOTOR:rh"))
    return table.rows(condition.isin(["MOTOR:lh", "MOTOR:rh"]))


def abide() -> Table:
    atlas = nms.load_atlas("desikan")
    folder = data_folder() / "cohorts/abide"
    X = nms.load_parcel_table(folder / "{hemi}.aparc_table_thickness.tsv", atlas)
    people = pd.read_csv(folder / "Phenotypic_V1_0b_preprocessed1.csv")
    people = people.query("FILE_ID != 'no_filename'").set_index("FILE_ID").reindex(X.index)
    return Table(atlas.hierarchy, X, people["DX_GROUP"], people["AGE_AT_SCAN"]).complete()


def qtim() -> Table:
    atlas = nms.load_atlas("desikan")
    folder = data_folder() / "cohorts/qtim"
    X = nms.load_parcel_table(folder / "fs5.3_ses-01.tsv", atlas, measure="thickness")
    people = nms.load_phenotypes(folder / "participants.tsv").reindex(X.index)
    return Table(
        atlas.hierarchy, X, people["sex"], people["age"], (), people["family_id"]
    ).complete()


def simulated(n_subjects: int, n_parcels: int, strength: float = 1.0) -> Table:
    """Lobes of 20 and sublobes of 5 correlated parcels, and an effect at each scale."""
    rng = np.random.default_rng(0)
    place = np.arange(n_parcels)
    lobes = rng.standard_normal((n_subjects, n_parcels // 20 + 1))
    X = rng.standard_normal((n_subjects, n_parcels)) + 0.7 * lobes[:, place // 20]
    signal = X[:, :20].mean(axis=1) - X[:, 40:45].mean(axis=1) + 0.5 * X[:, 99]
    y = pd.Series(strength * signal + rng.logistic(size=n_subjects))
    names = [f"p{parcel}" for parcel in place]
    levels = pd.DataFrame({"lobe": place // 20, "sublobe": place // 5, "parcel": names}, names)
    return Table(levels, pd.DataFrame(X, columns=names), y > 0, y)


REAL: dict[str, Callable[[], Table]] = {
    "HCP thickness": partial(hcp, "thickness"),
    "HCP area": partial(hcp, "area"),
    "HCP myelin": partial(hcp, "myelin"),
    "HCP mean activation": partial(hcp, "activation", "WM_Task_Acc"),
    "HCP hands": hands,
    "fcon1000": fcon1000,
}
# No sampler was tuned on these.
HELD_OUT: dict[str, Callable[[], Table]] = {"ABIDE": abide, "QTIM, in families": qtim}
HARD: dict[str, Callable[[], Table]] = {
    "40 subjects of HCP thickness": lambda: hcp("thickness").rows(slice(40)),
    "HCP thickness, with covariates": hcp_adjusted,
    "fcon1000, in sites": partial(fcon1000, by_site=True),
    "simulated, separable": partial(simulated, 300, 200, 100),
    "simulated, 2,000 parcels": partial(simulated, 750, 2000),
    "simulated, 7,500 subjects": partial(simulated, 7500, 400),
}
