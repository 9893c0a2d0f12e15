"""`fit` with covariates, groups, scores and permutations."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import neuromultiscale as nms
from neuromultiscale.study.results.score_files import write_scores
from neuromultiscale.study.scoring import Scores


def table(name, folder="out"):
    return pd.read_csv(Path(folder, f"{name}.tsv"), sep="\t")


@pytest.fixture
def people(files):
    people = files[1].assign(
        age=np.arange(150) % 37 + 20.0,
        site=np.arange(150) % 3,
        family=[f"kin{i // 2}" for i in range(150)],
    )
    people.loc["s8", "age"] = people.loc["s9", "family"] = np.nan
    people.to_csv("people.csv")
    return people


def test_complete_result_folder(fit, people):
    run = fit(
        "--covariates",
        "Age",
        "--categorical",
        "site",
        "--groups",
        "family",
        "--permutations",
        9,
        cv=(),
    )
    assert "age (continuous), site (categorical)" in run.out
    assert "in held-out subjects beyond the covariates (cross-validated" in run.out
    assert "test of association, p = 0.1, 9 permutations" in run.out
    scores, predictions = table("scores"), table("predictions")
    assert list(scores) == ["model", "metric", "mean", "lower", "upper"]
    assert {"multiscale", "ridge", "lasso", "chance", "covariates"} < set(scores["model"])
    assert (scores["lower"] <= scores["mean"]).all()
    assert list(predictions) == ["subject", "observed", "predicted"]
    expected = log_loss(
        people.loc[predictions["subject"], "group"] == "patient", predictions["predicted"]
    )
    assert scores.set_index(["model", "metric"]).loc[
        ("multiscale", "log_loss"), "mean"
    ] == pytest.approx(expected)
    confusion = table("confusion").set_index(["observed", "predicted"])["count"]
    is_called = predictions["predicted"] > 0.5
    assert (
        confusion["control", "patient"]
        == (is_called & (predictions["observed"] == "control")).sum()
    )
    assert Path("out/confusion.png").exists()
    record = json.loads(Path("out/run.json").read_text())
    assert [entry["reason"] for entry in record["exclusions"]] == [
        "a missing age",
        "a missing family",
    ]
    assert record["permutation_test"]["p_value"] == 0.1
    for path in Path("out").iterdir():
        assert path.suffix not in {".tsv", ".json", ".html"} or "kin12" not in path.read_text()
    assert not list(Path().glob(".out*"))


def test_the_thesis_protocol(fit):
    assert "on 3 splits" in fit("--train-size", 100, "--repeats", 3, cv=()).out
    assert "3 resamples, training on 100 subjects" in Path("out/report.html").read_text()
    assert 50 < len(table("predictions")) < 150


def test_says_so_when_ridge_wins_and_when_families_are_ignored(fit, files, people):
    X = files[0]
    people.assign(score=X @ np.tile([1, -1], 4) + X["p0"] * 3).to_csv("people.csv")
    run = fit("--prior", "g", "--draws", 50, target="score", cv=())
    r2 = table("scores").query("metric == 'r2'").set_index("model")["mean"]
    assert r2["ridge"] > r2["multiscale"]
    assert f"R² is {r2['ridge'] - r2['multiscale']:.3f} lower than ridge regression's" in run.out
    assert "lower than ridge regression" in Path("out/report.html").read_text()
    assert "Ridge regression predicts better" in Path("out/report.html").read_text()
    assert "Add --groups family" in run.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--covariates", "group"], "is the target"),
        (["--covariates", "height"], "named 'height'"),
        (["--groups", "clan"], "named 'clan'"),
        (["--cv", 1], "cv must be a whole number, 2 or more"),
        (["--cv", 0, "--permutations", 9], "Drop --cv 0"),
        (["--train-size", 150], "test on 0"),
        (["--permutations", 10**7], "At most 100,000"),
    ],
)
def test_mistakes_are_refused_before_sampling(fit, people, flags, message):
    run = fit(*flags, cv=())
    assert (run.status, "Fitting" in run.out) == (2, False)
    assert message in run.error
    assert len(list(Path().iterdir())) == 3


def interrupt_when_some_are_done(*more):
    """The child must heed Ctrl-C even if the tests run in the background, where it is ignored."""
    flags = "--hierarchy levels.csv --phenotypes people.csv --target group --out out --overwrite"
    command = [sys.executable, "-m", "neuromultiscale", "fit", "maps.csv", *flags.split(), *more]
    with subprocess.Popen(
        command,
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(list(Path().glob(".out.unfinished/*/permutations-*"))) < 3:
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        error = process.communicate(timeout=60)[1]
    return process.returncode, error


def test_ctrl_c_keeps_old_results_and_the_run_resumes(fit):
    refits = "--permutations", "30", "--refit-permutations"
    fit(*refits, out="whole", cv=())
    fit()
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    status, error = interrupt_when_some_are_done(*refits, "--jobs", "2")
    assert (status, "Traceback" in error) == (130, False), error
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    assert "Resumed" in fit(*refits, "--overwrite", cv=()).out
    for name in ("permutations", "scores", "predictions"):
        assert table(name).equals(table(name, "whole"))


@pytest.mark.parametrize("change", ["input", "option"])
def test_changed_run_starts_afresh(fit, files, change, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "neuromultiscale.study.report.targets.write_map_report",
            lambda *_: Path("/dev/full").write_text("x"),
        )
        assert fit(cv=()).status == 2
    assert len(list(Path().glob(".out.unfinished/*/folds-*"))) == 5
    if change == "input":
        (files[0] * 2).to_csv("maps.csv", index_label="subject")
    run = fit(*(["--seed", 1] if change == "option" else []), cv=())
    assert (run.status, "Resumed" in run.out) == (0, False)


def test_sites_held_out_lower_the_score_in_a_real_cohort(data):
    path = data / "cohorts/fcon1000_destrieux_thickness.csv"
    table = nms.load_phenotypes(path)
    X = table.filter(regex=r"^[lr]h_(?!Mean)")
    model = nms.MultiscaleRegressor({"hemisphere": X.columns.str[:2], "parcel": X.columns})
    mixed, apart = (
        nms.evaluate(model, X, table["age"], groups=groups, n_jobs=1).scores["mean"].iloc[0]
        for groups in (None, table["site"])
    )
    assert mixed > 0.55
    assert apart < mixed - 0.1


def test_predictions_of_more_classes_name_each_session(files, tmp_path):
    X, people = files
    index = pd.MultiIndex.from_product([range(75), ["a", "b"]], names=["subject", "session"])
    y = pd.qcut(people["score"], 3, ["low", "middle", "high"]).astype(str).set_axis(index)
    model = nms.MultiscaleClassifier(n_chains=1, n_draws=50)
    evaluation = nms.evaluate(model, X.set_axis(index), y, cv=2, n_jobs=1)
    write_scores(Scores(evaluation, None), y, tmp_path)
    predictions = table("predictions", tmp_path)
    assert list(predictions)[:4] == ["subject", "session", "observed", "predicted"]
    likeliest = predictions.iloc[:, 4:].idxmax(axis=1)
    assert likeliest.tolist() == ("probability_" + predictions["predicted"]).tolist()
    counts = pd.crosstab(predictions["observed"], predictions["predicted"])
    assert table("confusion", tmp_path)["count"].tolist() == [*counts.to_numpy().flat]
