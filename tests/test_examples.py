import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import neuromultiscale as nms

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_task_maps(example):
    assert example("task_maps")["evaluation"].scores["mean"].iloc[0] > 0.75
    assert Path("findings.png").exists()


@pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")
def test_cortex(example, monkeypatch):
    monkeypatch.setattr("neuromultiscale.models.partition.sampling._LENGTHENINGS", 0)
    names = example("cortex")
    planted, found = names["cohort"].planted.sum(axis=1), names["model"].summary()
    found = found.query("level == 'parcel'").set_index("region")["mean"]
    assert found.corr(planted) > 0.4


@pytest.mark.parametrize("name", ["images", "curves", "parafac", "activation", "connectomes"])
def test_tensors(example, name):
    names = example(name)
    assert np.corrcoef(names["model"].coef_.ravel(), names["truth"].ravel())[0, 1] > 0.85
    assert Path(f"{name}.png").exists()


def test_ageing(example, data, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", str(data / "cohorts/fcon1000_destrieux_thickness.csv")])
    changes = example("ageing")["model"].summary().query("covariate == 'age'")
    assert changes["selected"].all()
    assert -0.6 < changes["mean"].sum() < -0.3


@pytest.mark.filterwarnings("ignore::neuromultiscale.ConvergenceWarning")
def test_myelin(example, data, monkeypatch):
    tables = [data / f"cohorts/hcp_{name}.csv" for name in ("glasser360_myelin", "unrestricted")]
    monkeypatch.setattr("sys.argv", ["", *map(str, tables)])
    known = {"cross": [[0.01, -0.005], [-0.005, 0.003]], "space_range": [25, 300, 60]}
    known |= {"group_sds": [0.1, 0.2], "noise_sd": 0.04}  # Learning these takes minutes.
    quick = partial(nms.VaryingCoefficientRegressor, covariance=known, n_jobs=1)
    monkeypatch.setattr(nms, "VaryingCoefficientRegressor", quick, raising=False)
    names = example("myelin")
    assert names["difference"]["mean"].corr(names["separate"]) > 0.95
    assert 0.9 < names["difference"]["sd"].median() / names["error"].median() < 1.6
