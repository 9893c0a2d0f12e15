"""Associations and screens: python benchmarks associations.

The maps are real. The outcomes of the null and planted cohorts are simulated.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import data_folder, fcon1000, hcp_table, run, show
from nilearn.mass_univariate import permuted_ols
from scipy.stats import binomtest
from sklearn.preprocessing import scale
from timing import cpu_seconds

import neuromultiscale as nms

N_PERMUTATIONS = 199
N_TARGETS = 4


class NullDesign(NamedTuple):
    """Real maps, and a way to draw an outcome that they do not predict, given the settings."""

    X: pd.DataFrame
    hierarchy: pd.DataFrame
    draw: Callable[[np.random.Generator], np.ndarray]
    settings: dict


def shared(labels, rng):
    """One normal value for each label."""
    numbers = pd.factorize(labels)[0]
    return rng.standard_normal(numbers.max() + 1)[numbers]


@cache
def qtim():
    """The hierarchy, thickness at both visits, and each row's family."""
    folder = data_folder() / "cohorts/qtim"
    visits = {n: pd.read_csv(folder / f"fs5.3_ses-0{n}.tsv", sep="\t", index_col=0) for n in (1, 2)}
    X = pd.concat(visits, names=["session", "subject"]).filter(regex="^[LR]_.*_thickavg$").dropna()
    people = pd.read_csv(folder / "participants.tsv", sep="\t", index_col=0)
    families = people["family_id"].reindex(X.index.get_level_values("subject")).set_axis(X.index)
    hierarchy = pd.DataFrame({"side": X.columns.str[0], "parcel": X.columns}, X.columns)
    return hierarchy, X[families.notna()], families.dropna()


def unrelated():
    hierarchy, X, families = qtim()
    X = X[~families.duplicated()].droplevel("session")
    return NullDesign(X, hierarchy, lambda rng: rng.standard_normal(len(X)), {})


def families(use_groups=True):
    hierarchy, X, family = qtim()
    family = family.loc[1].to_numpy()

    def draw(rng):
        return 1.5 * shared(family, rng) + rng.standard_normal(len(family))

    return NullDesign(X.loc[1], hierarchy, draw, {"groups": family} if use_groups else {})


def twins():
    """Where a family's maps are more alike than is usual, its outcomes are too, as in MZ twins."""
    design = families()
    family = design.settings["groups"]
    spread = pd.DataFrame(scale(design.X)).groupby(family).transform("var").mean(axis=1)
    within = np.where(spread < spread.median(), 0.2, 0.6)

    def draw(rng):
        own = np.sqrt(within) * rng.standard_normal(len(family))
        return np.sqrt(1 - within) * shared(family, rng) + own

    return design._replace(draw=draw)


def visits(change=0.0):
    hierarchy, X, family = qtim()
    subject = X.index.get_level_values("subject")

    def draw(rng):
        return shared(family, rng) + shared(subject, rng) + change * rng.standard_normal(len(X))

    return NullDesign(X, hierarchy, draw, {"groups": family.to_numpy()})


def sites(as_covariate=False):
    """Sites differ in the outcome's mean, and its spread follows that of their maps."""
    hierarchy, X, table = fcon1000()
    site = table["site"].astype(str)
    spread = pd.DataFrame(scale(X)).groupby(site).transform("std").mean(axis=1).to_numpy() ** 4

    def draw(rng):
        return shared(site, rng) + spread * rng.standard_normal(len(X))

    if as_covariate:
        return NullDesign(X.join(site), hierarchy, draw, {"covariates": "site"})
    return NullDesign(X, hierarchy, draw, {"groups": site})


def curved(covariate_model="spline"):
    """The outcome is U-shaped in age, and so is a simulated part of the maps."""
    hierarchy, X, table = fcon1000()
    curve = scale((table["age"] - 45) ** 2)
    X = (X + 0.3 * np.outer(curve, X.std())).join(table["age"])
    settings = {"covariates": "age", "covariate_model": covariate_model}
    return NullDesign(X, hierarchy, lambda rng: curve + rng.standard_normal(len(X)), settings)


DESIGNS = {
    "unrelated": unrelated,
    "families": families,
    "families ignored": partial(families, use_groups=False),
    "twins": twins,
    "stable trait": visits,
    "changing trait": partial(visits, change=0.7),
    "sites": sites,
    "site covariate": partial(sites, as_covariate=True),
    "curved age": curved,
    "curved age taken as linear": partial(curved, "linear"),
}
MISSPECIFIED = "families ignored", "curved age taken as linear"


def error_rates(test, names, n_cohorts):
    for name in names:
        design = DESIGNS[name]()
        tables = [test(design, seed) for seed in range(n_cohorts)]
        errors = binomtest(sum(table["p_fwe"].min() <= 0.05 for table in tables), n_cohorts)
        low, high = errors.proportion_ci()
        uncorrected = np.mean([(table["p"] <= 0.05).mean() for table in tables])
        print(
            f"{name} | {len(design.X)} rows, family-wise error {errors.statistic:.3f} "
            f"({low:.3f} to {high:.3f}), uncorrected {uncorrected:.3f}",
            flush=True,
        )


def _associate(design, seed):
    y = design.draw(np.random.default_rng(seed))
    settings = {"n_permutations": N_PERMUTATIONS, "random_state": seed, **design.settings}
    return nms.associate(design.X, y, design.hierarchy, **settings)


def _screen(design, seed):
    """Correlated targets lack up to 60% of the rows. One is skewed, and one has two classes."""
    rng = np.random.default_rng(seed)
    common = design.draw(rng)
    Y = np.column_stack([common + 0.5 * design.draw(rng) for _ in range(N_TARGETS)])
    Y[:, 1] = np.exp(scale(Y[:, 1]) / 2)
    Y[:, 2] = Y[:, 2] > np.quantile(Y[:, 2], 0.7)
    Y[rng.random(Y.shape) < np.linspace(0, 0.6, N_TARGETS)] = np.nan
    settings = {"n_permutations": N_PERMUTATIONS, "random_state": seed, **design.settings}
    return nms.screen(design.X, Y, design.hierarchy, cv=0, n_jobs=1, progress=False, **settings)


def null_associations():
    """The share of null cohorts with any corrected p of 0.05 or less, and its 95% interval."""
    error_rates(_associate, DESIGNS, 200)


def null_screens():
    """The same, for four correlated targets with different missing rows."""
    error_rates(_screen, [name for name in DESIGNS if name not in MISSPECIFIED], 100)


def uneven_spread():
    """Screens of 200 null targets whose spread follows that of each subject's HCP thickness."""
    hierarchy, X, _ = hcp_table("thickness")
    spread = scale(X).std(axis=1, keepdims=True)
    settings = {"n_permutations": N_PERMUTATIONS, "cv": 0, "n_jobs": 1, "progress": False}
    for power in (1, 2, 4):
        Y = spread**power * np.random.default_rng(power).standard_normal((len(X), 200))
        p = nms.screen(X, Y, hierarchy, **settings)["p"]
        print(f"To the power of {power}, {(p <= 0.05).sum()} of {len(p)} have p of 0.05 or less.")


def nilearn():
    """HCP thickness against fluid intelligence, given head size, with 9,999 permutations."""
    _, X, phenotypes = hcp_table("thickness")
    known = phenotypes[["PMAT24_A_CR", "FS_IntraCranial_Vol"]].dropna()
    y, size = known.to_numpy().T
    X = X.loc[known.index]
    tables = {}

    def ours():
        settings = {"covariates": "size", "covariate_model": "linear", "n_permutations": 9999}
        tables["ours"] = nms.associate(X.assign(size=size), y, **settings)

    def theirs():
        settings = {"n_perm": 9999, "random_state": 0, "n_jobs": 1}
        tables["theirs"] = permuted_ols(y[:, None], X.to_numpy(), size[:, None], **settings)

    nms.associate(X, y, n_permutations=1)  # It imports the modules.
    seconds = {"our seconds": cpu_seconds(ours), "their seconds": cpu_seconds(theirs)}
    t_gaps = abs(tables["ours"]["t"] - tables["theirs"]["t"][0])
    p_gaps = abs(tables["ours"]["p_fwe"] - 10 ** -tables["theirs"]["logp_max_t"][0])
    gaps = {"t within 1e-8": (t_gaps < 1e-8).sum(), "largest t gap": t_gaps.max()}
    show(f"{X.shape}", [seconds | gaps | {"largest gap in corrected p": p_gaps.max()}])


def hcp_screen():
    """50 numeric HCP phenotypes against thickness, with 1,000 permutations, on one core."""
    hierarchy, X, phenotypes = hcp_table("thickness")
    behaviour = phenotypes.loc[:, "MMSE_Score":].select_dtypes("number")
    behaviour = behaviour.loc[:, ~behaviour.columns.str.startswith("FS_")]
    behaviour = behaviour.loc[:, behaviour.nunique() > 5]
    Y = behaviour.iloc[:, np.linspace(0, behaviour.shape[1] - 1, 50).astype(int)]
    tables = []
    settings = {"n_permutations": 1000, "n_jobs": 1, "progress": False}
    seconds = cpu_seconds(lambda: tables.append(nms.screen(X, Y, hierarchy, **settings)))
    patterns = len(Y.isna().T.drop_duplicates())
    passed = (tables[0][["p_fwe", "p_fdr"]] <= 0.05).sum().to_dict()
    counts = {"patterns of missing rows": patterns, "tested": tables[0]["p"].count(), **passed}
    show(f"{X.shape}", [{"seconds": seconds, **counts}])
    print(tables[0].head(5).to_string())


def power():
    """The share of cohorts in which a planted effect has a corrected p of 0.05 or less."""
    design = families()
    maps = scale(design.X)
    for share in (0.01, 0.02, 0.04):
        rows = []
        for seed in range(40):
            rng = np.random.default_rng(seed)
            parcel = rng.integers(maps.shape[1])
            noise = scale(np.column_stack([design.draw(rng) for _ in range(N_TARGETS)]))
            noise *= np.sqrt(1 - share)
            settings = {"n_permutations": N_PERMUTATIONS, "random_state": seed, **design.settings}
            y = noise[:, 0] + np.sqrt(share) * maps[:, parcel]
            regions = nms.associate(design.X, y, design.hierarchy, **settings).set_index("region")
            planted = regions.loc[design.X.columns[parcel]]
            noise[:, 0] += np.sqrt(share) * scale(maps @ rng.standard_normal(maps.shape[1]))
            targets = nms.screen(design.X, noise, cv=0, n_jobs=1, progress=False, **settings)
            diffuse = targets.set_index("target").loc["0"]
            found = {"parcel": planted["p_fwe"] <= 0.05, "target": diffuse["p_fwe"] <= 0.05}
            rows.append(found | {"effect": planted["effect"], "overall r": np.sqrt(share)})
        show(f"{share:.0%} of the variance", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", nms.DataWarning)
    run(nilearn, null_associations, null_screens, uneven_spread, power, hcp_screen)
