"""The manual's tutorials, examples and pictures: python benchmarks worked_examples [PART].

The tutorials run as their pages give them, in the folder `out`. To renew the manual's pictures,
copy `out/images` to `docs/images`.
"""

import contextlib
import re
import shlex
import shutil
from pathlib import Path

import h5py
import pandas as pd
from measure import data_folder, run
from PIL import Image
from timing import time_process

ROOT = Path(__file__).parents[1].resolve()
OUT = Path("out").resolve()
PICTURE_WIDTH = 1200  # In pixels.


def _keep_picture(source: str, name: str) -> None:
    """Save a small copy of a picture, under its name in the manual."""
    picture = Image.open(OUT / source).convert("RGB")
    picture.thumbnail((PICTURE_WIDTH, picture.height), Image.Resampling.LANCZOS)
    picture = picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2)
    picture.save(OUT / "images" / f"{name}.png", optimize=True)


def _command(*arguments: str) -> None:
    cost = time_process(["-m", "neuromultiscale", *arguments, "--overwrite"], OUT)
    print(f"{shlex.join(arguments)}: {cost}", flush=True)


def _example(name: str, *cohorts: str) -> None:
    tables = [str(data_folder() / "cohorts" / cohort) for cohort in cohorts]
    process = time_process([str(ROOT / "examples" / f"{name}.py"), *tables], OUT)
    print(process.output, process, sep="\n", flush=True)


def _follow(page: str) -> None:
    """Run a tutorial's code in order, and keep the picture that is shown after a block."""
    text = (ROOT / "docs" / page).read_text()
    blocks = re.findall(r"```(sh|python)\n(.*?)```\s*(?:!\[.*?\(images/(\w+)\.png\))?", text, re.S)
    names: dict = {}
    for language, code, picture in blocks:
        if language == "sh":
            _command(*shlex.split(code.replace("\\\n", ""))[1:])
            continue
        with contextlib.chdir(OUT):
            exec(code, names)
        if picture:
            names["figure"].savefig(OUT / "figure.png")
            _keep_picture("figure.png", picture)


def _read(table: str) -> pd.DataFrame:
    return pd.read_csv(OUT / table, sep="\t")


def _show_results(folder: str) -> None:
    """Print the numbers on which the manual's account of a fit rests."""
    for name in ("findings", "variance_shares", "scores", "comparisons"):
        print(f"{folder}/{name}.tsv", _read(f"{folder}/{name}.tsv").round(3).to_string(), sep="\n")
    significant = _read(f"{folder}/associations.tsv").query("p_fwe <= 0.05")
    print(significant.groupby("level")["effect"].agg(["size", "min", "median", "max"]).round(2))
    print(significant.sort_values("effect").iloc[[0, -1]].round(4).to_string())


def task_fmri() -> None:
    """the tutorials on right against left hand in HCP's task betas, and on a figure."""
    table = pd.read_csv(data_folder() / "task/hcp_conditions_glasser360.csv", index_col=[0, 1])
    # The table holds the array of the file that the tutorial downloads, which is rebuilt here.
    with h5py.File(OUT / "HCP_example_taskactivations_data.h5", "w") as file:
        file["taskbeta"] = table.to_numpy().reshape(30, 24, 360).T
    _follow("task-fmri.md")
    _show_results("hands")
    for name in ("findings", "associations", "coarse_to_fine"):
        _keep_picture(f"hands/{name}.png", name)
    _follow("paper-figure.md")


def freesurfer() -> None:
    """the tutorial on age and sex in QTIM's FreeSurfer tables."""
    for name in ("participants.tsv", "fs5.3_ses-01.tsv"):
        shutil.copyfile(data_folder() / "cohorts/qtim" / name, OUT / name)
    _follow("freesurfer.md")
    _show_results("age")
    _show_results("sex")
    for name in ("scores", "associations"):
        _keep_picture(f"age/{name}.png", f"thickness_{name}")


def new_sites() -> None:
    """age from thickness at a held-out site, with and without the sites as groups."""
    table = str(data_folder() / "cohorts/fcon1000_destrieux_thickness.csv")
    for site in ("ICBM", "NewYork_a", "Milwaukee_b"):
        for groups in (["--groups", "site"], []):
            inputs = [table, "--target", "age", "--where"]
            _command("fit", *inputs, f"site!={site}", *groups, "--cv", "0", "--out", "sites")
            _command("predict", "sites", *inputs, f"site={site}", "--out", "site.tsv")
            print(_read("site_scores.tsv").query("model == 'multiscale'").round(2))
            print(_read("site_calibration.tsv").round(2), flush=True)


def simulated() -> None:
    """the demo, and the simulated examples whose pictures the manual shows."""
    _command("demo")
    for name in ("curves", "activation", "connectomes"):
        _example(name)
    for name in ("curves", "activation", "nodes"):
        _keep_picture(f"{name}.png", name)


def ageing() -> None:
    """thickness over age."""
    _example("ageing", "fcon1000_destrieux_thickness.csv")
    _keep_picture("ageing.png", "ageing")


def myelin() -> None:
    """the sex difference in myelin."""
    _example("myelin", "hcp_glasser360_myelin.csv", "hcp_unrestricted.csv")


if __name__ == "__main__":
    (OUT / "images").mkdir(parents=True, exist_ok=True)
    run(task_fmri, freesurfer, new_sites, simulated, ageing, myelin)
