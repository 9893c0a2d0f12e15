"""Result folders that a release stored still open, and predict what they predicted."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from stored.write_folders import COMMANDS, write_inputs

import neuromultiscale as nms

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/folders/*/run.json"))
each_folder = pytest.mark.parametrize(
    "folder", FOLDERS, ids=lambda folder: f"{folder.parents[1].name}-{folder.name}"
)


def read(path):
    return pd.read_csv(path, sep="\t")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_inputs(folder)
    return folder


def test_the_first_release_has_a_folder_of_each_command():
    assert {f.name for f in FOLDERS if f.parents[1].name == "format-1"} == set(COMMANDS)


@each_folder
def test_model_gives_the_tables_and_diagnostics_stored_beside_it(folder):
    model = nms.load_model(folder / "model.nc")
    tables = [folder / f"{name}.tsv" for name in ("regions", "effects", "clusters", "nodes")]
    (stored,) = [read(path) for path in tables if path.exists()]
    summary = model.summary().select_dtypes(["number", "bool"])
    assert len(summary) > 0
    assert_frame_equal(summary, stored[summary.columns], check_dtype=False, rtol=1e-5)
    sampling = json.loads((folder / "run.json").read_text("utf-8"))["sampling"]
    for name in ("n_chains", "n_draws", "rank", "converged"):
        sampling.pop(name, None)
    assert model.diagnostics_ == pytest.approx(sampling)


@each_folder
def test_predict_gives_what_it_gave(folder, inputs, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(inputs)
    _, new_subjects = COMMANDS[folder.name]
    out = tmp_path / "predicted.tsv"
    run = cli("predict", folder, *shlex.split(new_subjects or "parcels.csv"), "--out", out)
    if new_subjects is None:
        assert (run.status, "predicts no phenotype" in run.error) == (2, True)
    else:
        assert run.status == 0, run.error
        assert_frame_equal(read(out), read(folder.with_suffix(".tsv")), rtol=1e-5)
