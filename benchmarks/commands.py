"""Every command as a whole process, beside a peer's script: python benchmarks commands [PART].

The benchmarks `parcellation`, `contrasts` and `whole_brain` time the largest image inputs.
"""

import os
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import parcellation
from measure import data_folder, run
from tables import simulated
from timing import BASELINE, Process, time_process

import neuromultiscale as nms
from neuromultiscale.datasets.runs import simulate_fmriprep

MYELIN = "data/cohorts/hcp_glasser360_myelin.csv"
PEOPLE = "--phenotypes data/cohorts/hcp_unrestricted.csv"
SEX = f"--atlas glasser360 {PEOPLE} --target Gender --jobs 1"
RUN = "data/task/haxby/run-{0}_bold.nii.gz --events data/task/haxby/run-{0}_events.tsv"
DENSE = "data/formats/Conte69.MyelinAndCorrThickness.32k_fs_LR.dscalar.nii"

# Each peer reads the same files and does the statistics, with at most one figure and no report.
LOGISTIC = """
import sys, pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
X = pd.read_csv(sys.argv[1], index_col=0).dropna(axis=1)
y = pd.read_csv("data/cohorts/hcp_unrestricted.csv", index_col=0)["Gender"][X.index]
cross_val_score(LogisticRegressionCV().fit(scale(X), y), scale(X), y, scoring="roc_auc")
"""
GLM = """
import glob, sys, numpy as np, pandas as pd
from nilearn.glm.first_level import FirstLevelModel
from nilearn.plotting import plot_stat_map
bold = sorted(glob.glob(f"data/task/haxby/run-{sys.argv[1]}_bold.nii.gz"))
events = [pd.read_table(path.replace("bold.nii.gz", "events.tsv")) for path in bold]
model = FirstLevelModel(t_r=2.5, mask_img=False).fit(bold, events)
for number, name in enumerate(sys.argv[2:] or events[0]["trial_type"].unique()):
    z = model.compute_contrast([name] * len(bold))
    z.to_filename(f"peer{number}.nii.gz")
    plot_stat_map(z, None, [0], f"peer{number}.png", "z")
"""
BOOSTING = """
import sys, pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_score
table = pd.read_csv(sys.argv[1]).dropna(subset=sys.argv[2])
X, y = table[sys.argv[3].split(",")], table[sys.argv[2]]
cross_val_score(HistGradientBoostingRegressor().fit(X, y), X, y)
"""
SMALL_TABLE = "data/cohorts/boston.csv", "MEDV", "RM,LSTAT"
LARGE_TABLE = (
    "data/cohorts/hcp_unrestricted.csv",
    "PMAT24_A_CR",
    "ReadEng_Unadj,PicVocab_Unadj,ProcSpeed_Unadj,Flanker_Unadj,Strength_Unadj,PSQI_Score",
)


class Case(NamedTuple):
    """A command's arguments, a peer's script with its own, and whether 0.1.0 has the feature."""

    name: str
    command: str
    peer: tuple[str, ...] = ()
    is_old: bool = True


def _phenotypes(name: str, path: str, target: str, covariates: str) -> Case:
    command = f"phenotypes {path} --target {target} --covariates {covariates} --jobs 1"
    return Case(name, f"{command} --out out", (BOOSTING, path, target, covariates))


def _fits() -> list[Case]:
    return [
        Case("fit, 60 subjects", f"fit few.csv {SEX} --out out", (LOGISTIC, "few.csv")),
        Case("fit, myelin", f"fit {MYELIN} {SEX} --out fitted", (LOGISTIC, MYELIN)),
        Case("predict, 60 subjects", "predict fitted few.csv --out out.tsv"),
        Case("predict, myelin", f"predict fitted {MYELIN} --out out.tsv"),
        Case("demo, 40 subjects", "demo --subjects 40 --out out"),
        Case("demo", "demo --out out"),
    ]


def _others() -> list[Case]:
    screen = f"screen {MYELIN} {PEOPLE} --jobs 1 --out out --targets"
    parcellate = "parcellate {0}/{{subject}}.dscalar.nii --atlas glasser360 --out out.csv"
    networks = f"{PEOPLE} --predictors Gender --jobs 1 --out out"
    contrasts = "--contrast 'mental - rnd' --jobs 1 --out out"
    return [
        Case("screen, 2 targets", f"{screen} Gender,PMAT24_A_CR", is_old=False),
        Case("screen, *_Unadj", f"{screen} *_Unadj", is_old=False),
        Case("parcellate, 5 files", parcellate.format(5), (parcellation.PEER, "5")),
        Case("parcellate, 50 files", parcellate.format(50), (parcellation.PEER, "50")),
        Case("plot, parcels", "plot values.csv --atlas glasser360 --out out.png"),
        Case("plot, vertices", f"plot {DENSE} --out out.png", is_old=False),
        Case(
            "activation, 1 run and contrast",
            f"activation {RUN.format('01')} --contrast 'house - face' --jobs 1 --out out",
            (GLM, "01", "house - face"),
            is_old=False,
        ),
        Case(
            "activation, 1 run, 8 conditions",
            f"activation {RUN.format('01')} --jobs 1 --out out",
            (GLM, "01"),
        ),
        Case(
            "activation, 12 runs, 8 conditions",
            f"activation {RUN.format('*')} --jobs 1 --out out",
            (GLM, "*"),
            is_old=False,
        ),
        Case("connectome, 30 x 68 nodes", f"connectome few.npz {networks}"),
        Case("connectome, 136 x 68 nodes", f"connectome all.npz {networks}"),
        _phenotypes("phenotypes, 506 x 2", *SMALL_TABLE),
        _phenotypes("phenotypes, 1,206 x 6", *LARGE_TABLE),
        Case("contrasts, 2 small subjects", f"contrasts {_bids(2)} {contrasts}", is_old=False),
        Case("contrasts, 20 small subjects", f"contrasts {_bids(20)} {contrasts}", is_old=False),
    ]


def _bids(n_subjects: int) -> str:
    return f"bids{n_subjects}/derivatives/fmriprep"


def _write_inputs(folder: Path) -> None:
    (folder / "data").symlink_to(data_folder())
    myelin = pd.read_csv(folder / MYELIN, index_col=0)
    myelin.head(60).to_csv(folder / "few.csv")
    myelin.mean().dropna().rename_axis("parcel").rename("myelin").to_csv(folder / "values.csv")
    with np.load(folder / "data/cohorts/hcp_desikan68_connectomes.npz") as stored:
        networks = stored["adjacency"]
        subjects = stored["subject"]
    np.savez(folder / "all.npz", Y=networks, subject=subjects)
    np.savez(folder / "few.npz", Y=networks[:30], subject=subjects[:30])
    for count in (5, 50):
        (folder / str(count)).mkdir()
        parcellation.write_cohort(folder / str(count), count)
    for count in (2, 20):
        simulate_fmriprep(folder / f"bids{count}", [[1.0] * 4] * count)


def _time(command: str, folder: Path, checkout: str | None = None) -> Process:
    """Python keeps its bytecode, as it does for an installed package."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    for path in folder.glob("out.*"):
        path.unlink()
    environment = {"PYTHONDONTWRITEBYTECODE": ""}
    if checkout:
        environment["PYTHONPATH"] = os.pathsep.join([checkout, os.environ.get("PYTHONPATH", "")])
        command = command.replace(" fitted", " fitted_earlier")
    return time_process(["-m", "neuromultiscale", *shlex.split(command)], folder, **environment)


def _compile(cases: list[Case], folder: Path, checkout: str | None) -> None:
    """Make short fits of the first input of each command that samples."""
    for name in ("fit", "activation", "connectome", "phenotypes"):
        for case in [case for case in cases if case.is_old and case.command.startswith(name)][:1]:
            _time(f"{case.command} --draws 8", folder, checkout)


def _compare(cases: list[Case]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_inputs(folder)
        for checkout in {None, BASELINE}:
            _compile(cases, folder, checkout)
        for case in cases:
            ours = _time(case.command, folder)
            others = {}
            if case.peer:
                others["peer"] = time_process(["-W", "ignore", "-c", *case.peer], folder)
            if BASELINE and case.is_old:
                others["earlier"] = _time(case.command, folder, BASELINE)
            ratios = (
                f" | {name} {each.cpu_seconds:.1f} ({ours.cpu_seconds / each.cpu_seconds:.2f})"
                for name, each in others.items()
            )
            print(f"{case.name} | {ours}{''.join(ratios)}", flush=True)


def fits() -> None:
    """fit, predict and demo, with the CPU seconds of any peer, and our ratio to them."""
    _compare(_fits())


def others() -> None:
    """the other commands, with the CPU seconds of any peer, and our ratio to them."""
    _compare(_others())


def write_large_cohort(folder: Path, n_subjects: int) -> str:
    """Simulate a table of 1,000 parcels and two classes, and return the command that fits it."""
    table = simulated(n_subjects, 1000)
    subjects = pd.RangeIndex(1_000_001, 1_000_001 + n_subjects, name="eid")
    header = ",".join(["eid", *nms.load_atlas("schaefer1000").parcels])
    formats = ["%d", *["%.4f"] * table.X.shape[1]]
    np.savetxt(folder / "X.csv", np.c_[subjects, table.X], formats, ",", header=header, comments="")
    table.classes.astype(int).set_axis(subjects).rename("group").to_csv(folder / "people.csv")
    return "fit X.csv --atlas schaefer1000 --phenotypes people.csv --target group --out out"


def large() -> None:
    """fit, with cross-validation, on 50,000 simulated subjects by 1,000 parcels in two classes."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print(_time(f"{write_large_cohort(folder, 50_000)} --jobs 1", folder))


if __name__ == "__main__":
    run(fits, others, large)
