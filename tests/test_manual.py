"""The code of the README and of the tutorials runs, and the manual covers what is public."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import markdown
import numpy as np
import pandas as pd
import pytest
from pictures import images, warmth
from stored.write_folders import write_inputs

import neuromultiscale as nms

ROOT = Path(__file__).parents[1]


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def commands(page):
    """The page's commands of this package that have `--out`, without the program's name."""
    text = "".join(blocks("sh", page)).replace("\\\n", "")
    return [shlex.split(line) for line in re.findall("^neuromultiscale (.*--out.*)", text, re.M)]


def test_the_links_of_the_readme_lead_to_files():
    targets = re.findall(r"\]\(([^)#:]+)[)#]", (ROOT / "README.md").read_text())
    assert len(targets) > 20
    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_the_readme_and_the_tutorials_on_task_fmri_and_figures(glasser, tmp_path, monkeypatch, cli):
    """The file that a reader downloads is simulated, with an effect of the right hand."""
    monkeypatch.chdir(tmp_path)
    betas = np.random.default_rng(0).standard_normal((360, 24, 30))
    betas[list(glasser.parcels).index("L_3b_ROI"), 10] += 2.5
    with h5py.File("HCP_example_taskactivations_data.h5", "w") as file:
        file["taskbeta"] = betas
    write_table, fit_in_python = blocks("python", "docs/task-fmri.md")
    tutorial = {}
    exec(write_table, tutorial)
    # With the rows in the order in which the command takes them, Python makes the same draws.
    table = pd.read_csv("hands.csv", dtype=str)
    table.sort_values(["subject", "hand"]).to_csv("hands.csv", index=False)

    (fit,) = commands("docs/task-fmri.md")
    assert commands("README.md") == [fit]
    assert cli(*fit, "--cv", "0").status == 0
    leading = pd.read_csv("hands/findings.tsv", sep="\t").drop_duplicates("finding")
    assert leading[["region", "sign"]].to_numpy().tolist() == [["L_3b_ROI", 1]]
    written = pd.read_csv("hands/regions.tsv", sep="\t")["mean"]
    for block, names in [(fit_in_python, tutorial), (*blocks("python", "README.md"), {})]:
        exec(block, names)
        assert names["model"].summary()["mean"].to_numpy() == pytest.approx(written, abs=1e-9)

    (plot,) = commands("docs/paper-figure.md")
    assert cli(*plot).status == 0
    paper, *others = blocks("python", "docs/paper-figure.md")
    assert len(paper.splitlines()) <= 15
    names = {}
    for block in [paper, *others]:
        exec(block, names)
        assert max(np.ptp(warmth(image)) for image in images(names["figure"])) > 60
    figures = {"findings.png", "column.pdf", "paper.pdf", "difference.svg", "subcortex.png"}
    assert figures <= {path.name for path in tmp_path.iterdir()}


def test_the_freesurfer_tutorial_finds_widespread_thinning(data, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    for name in ("participants.tsv", "fs5.3_ses-01.tsv"):
        shutil.copyfile(data / "cohorts/qtim" / name, name)
    age, _ = commands("docs/freesurfer.md")
    assert cli(*age, "--cv", "0").status == 0
    assert pd.read_csv("age/findings.tsv", sep="\t").empty
    parcels = pd.read_csv("age/associations.tsv", sep="\t").query("level == 'parcel'")
    assert len(parcels.query("effect < 0 and p_fwe <= 0.05")) > len(parcels) / 2


def test_reference_lists_every_public_name():
    listed = re.findall(r"^::: \S+\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.M)
    assert sorted(listed) == sorted(nms.__all__)


def test_getting_started_shows_the_example():
    page = markdown.markdown(
        (ROOT / "docs/index.md").read_text(),
        extensions=["pymdownx.snippets"],
        extension_configs={"pymdownx.snippets": {"base_path": [str(ROOT)]}},
    )
    assert "nms.simulate_hcp(" in page


def add_the_example_model(root):
    """Follow the contributing page, each of whose blocks starts with the path that it goes to."""
    page = (ROOT / "docs/contributing.md").read_text()
    anchors = {"__init__.py": "_NAMES = {\n", "specs.py": "BRAIN_MODELS = (\n"}
    for name, block in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.S):
        path = root / name
        if path.exists():
            anchor = anchors[path.name]
            block = path.read_text().replace(anchor, anchor + block)
        path.parent.mkdir(exist_ok=True)
        path.write_text(block)


def test_the_model_of_the_contributing_page_is_fitted_scored_and_predicted(tmp_path):
    unneeded = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "neuromultiscale", tmp_path / "neuromultiscale", ignore=unneeded)
    (tmp_path / "atlases").symlink_to(ROOT / "atlases")
    add_the_example_model(tmp_path)
    write_inputs(tmp_path)
    inputs = "sub-{subject}.nii --phenotypes people.csv"
    for command in [
        f"fit {inputs} --atlas none --model bayes-ridge --penalty 30 --target score --jobs 1 "
        "--covariates site --cv 2 --out out",
        f"predict out {inputs} --out new.tsv",
    ]:
        arguments = [sys.executable, "-m", "neuromultiscale", *command.split()]
        subprocess.run(arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, check=True)
    scores = pd.read_csv(tmp_path / "out/scores.tsv", sep="\t")
    assert {"bayes-ridge", "covariates", "ridge"} <= set(scores["model"])
    predicted = pd.read_csv(tmp_path / "new.tsv", sep="\t", index_col=0)["predicted"]
    observed = pd.read_csv(tmp_path / "people.csv", index_col=0)["score"]
    assert np.corrcoef(predicted[observed.index], observed)[0, 1] > 0.8
    assert abs(predicted.mean() - observed.mean()) < 0.05
