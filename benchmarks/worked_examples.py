"""The manual's examples and pictures: python benchmarks worked_examples [PART].

They are written to the folder `out`, from where pictures can be copied to docs/images.
"""

import contextlib
import re
import shutil
from pathlib import Path

import pandas as pd
from measure import data_folder, run
from timing import time_process

EXAMPLES, OUT = Path(__file__).parents[1].resolve() / "examples", Path("out").resolve()


def _example(name: str, *cohorts: str) -> None:
    tables = [str(data_folder() / "cohorts" / cohort) for cohort in cohorts]
    print(time_process([str(EXAMPLES / f"{name}.py"), *tables], OUT), flush=True)


def thickness() -> None:
    """sex from thickness in HCP, with and without head size."""
    data = data_folder()
    command = ["-m", "neuromultiscale", "fit", str(data / "cohorts/hcp_schaefer400_thickness.csv")]
    command += ["--phenotypes", str(data / "cohorts/hcp_unrestricted.csv"), "--target", "Gender"]
    for name, own in {"plain": [], "adjusted": ["--covariates", "FS_IntraCranial_Vol"]}.items():
        print(time_process([*command, *own, "--out", name, "--overwrite"], OUT), flush=True)
        print(pd.read_csv(OUT / name / "scores.tsv", sep="\t").query("metric == 'auc'").round(3))
        print(pd.read_csv(OUT / name / "findings.tsv", sep="\t").round(2).to_string())
        print(pd.read_csv(OUT / name / "variance_shares.tsv", sep="\t").round(2))


def simulated() -> None:
    """the demo, and the examples whose pictures the manual shows."""
    print(time_process(["-m", "neuromultiscale", "demo", "--overwrite"], OUT), flush=True)
    for name in ("curves", "activation", "connectomes"):
        _example(name)


def ageing() -> None:
    """thickness over age."""
    _example("ageing", "fcon1000_destrieux_thickness.csv")


def myelin() -> None:
    """the sex difference in myelin."""
    _example("myelin", "hcp_glasser360_myelin.csv", "hcp_unrestricted.csv")


def gallery() -> None:
    """the gallery's code, on real task betas and a real myelin map."""
    data = data_folder()
    betas = pd.read_csv(data / "task/hcp_conditions_glasser360.csv")
    betas["condition"] = betas["condition"].map({"MOTOR:lh": "left", "MOTOR:rh": "right"})
    betas.dropna(subset="condition").to_csv(OUT / "hands.csv", index=False)
    source = data / "formats/Conte69.MyelinAndCorrThickness.32k_fs_LR.dscalar.nii"
    shutil.copyfile(source, OUT / "myelin.dscalar.nii")
    page = (EXAMPLES.parent / "docs/gallery.md").read_text()
    names: dict = {}
    with contextlib.chdir(OUT):
        for block, picture in re.findall(r"```python\n(.*?)```.*?\(images/(.*?)\)", page, re.S):
            exec(block, names)
            names["figure"].savefig(picture, dpi=170)


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    run(thickness, simulated, ageing, myelin, gallery)
