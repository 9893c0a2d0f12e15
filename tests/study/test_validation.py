"""`predict --target`, on simulated cohorts."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import save_volume
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score, roc_auc_score
from toy import HIERARCHY, toy

import neuromultiscale as nms

X, SCORE, GROUP = toy(90, seed=5)
NEW = X.assign(score=SCORE, group=GROUP).rename(index="new_{}".format).rename_axis("subject")
QUICK = ("--cv", 0, "--jobs", 1, "--chains", 2)


def table(name=""):
    return pd.read_csv(f"new{name}.tsv", sep="\t", na_values="n/a")


def main_score():
    return table("_scores").iloc[0]


@pytest.fixture(autouse=True)
def without_reports(monkeypatch):
    """A fit's figures and report take most of its time, and `predict` reads neither."""
    monkeypatch.setattr("neuromultiscale.study.results.study.resolve", lambda _: lambda *_: None)


@pytest.fixture
def score(cli):
    def run(*more, maps=("new.csv",), target="score"):
        return cli("predict", "out", *maps, "--target", target, "--out", "new.tsv", *more)

    return run


def test_a_number_is_scored_without_its_missing_codes(fit, score):
    fit(target="score")
    NEW.assign(score=[-9999, np.nan, *SCORE[2:]]).to_csv("new.csv")
    assert "In 88 new subjects" in score().out
    written = table()
    assert written["predicted"].notna().all()
    assert written["scored"].tolist() == [False] * 2 + [True] * 88
    assert_allclose(written["observed"], [np.nan, np.nan, *SCORE[2:]])
    assert main_score()["mean"] == pytest.approx(r2_score(SCORE[2:], written["predicted"][2:]))
    assert table("_calibration")["metric"].tolist() == ["mean_error", "slope", "coverage"]

    NEW.assign(score=3 * SCORE.to_numpy()).to_csv("new.csv")
    assert "understate how these subjects differ" in score().out
    NEW.assign(score=["unsure", *SCORE[1:]]).to_csv("new.csv")
    assert "unsure" in score().error
    assert "no column" in score(target="absent").error


def test_classes_in_other_spellings_and_the_files_that_are_replaced(cli, fit, score):
    fit()
    NEW.assign(group=GROUP.str.upper().to_numpy()).to_csv("new.csv")
    Path("new_plot.png").write_text("mine")
    assert "new_plot.png exists" in score(target="group").error
    assert not Path("new.tsv").exists()
    assert score("--overwrite", target="group").status == 0
    assert score(target="group").status == 0
    assert table()["observed"].tolist() == GROUP.tolist()
    auc = roc_auc_score(GROUP == "patient", table()["predicted"])
    assert main_score()["mean"] == pytest.approx(auc)
    assert table("_confusion")["count"].sum() == 90
    assert "earlier run" in cli("predict", "out", "new.csv", "--out", "new.tsv").out

    NEW.assign(group=np.arange(90) % 2).to_csv("new.csv")
    assert "Recode the labels" in score(target="group").error


def test_subjects_of_the_fit_are_not_scored(fit, files, score):
    fit(target="score")
    assert "Every subject" in score("--phenotypes", "people.csv", maps=["maps.csv"]).error
    run = score("--phenotypes", "people.csv", "--shared-ids", "different", maps=["maps.csv"])
    assert "are the same people" in run.error

    NEW.rename(index={"new_s0": "sub-S0", "new_s1": "s1"}).to_csv("new.csv")
    assert "2 subjects with the same ID" in score().error
    assert "In 88 new subjects" in score("--shared-ids", "same").out
    assert table()["scored"].sum() == 88
    assert "In 90 new subjects" in score("--shared-ids", "different").out

    record = json.loads(Path("out/run.json").read_text())
    del record["subjects"]
    Path("out/run.json").write_text(json.dumps(record))
    assert "does not list" in score("--phenotypes", "people.csv", maps=["maps.csv"]).error


def test_a_renamed_image_of_the_fit_is_recognised(cli, files, score):
    labels = np.arange(1, 9).reshape(2, 2, 2)
    save_volume(Path("labels.nii"), labels.astype(np.int16))
    for subject, values in X[:40].iterrows():
        save_volume(Path(f"old_{subject}.nii"), values.to_numpy().reshape(2, 2, 2))
    for number, values in enumerate(X[40:50].to_numpy()):
        save_volume(Path(f"new_s{number + 40}.nii"), values.reshape(2, 2, 2))
    shutil.copy("old_s3.nii", "new_s50.nii")
    SCORE[:40].rename("score").to_csv("old.csv", index_label="subject")
    SCORE[40:].rename("score").to_csv("new.csv", index_label="subject")
    inputs = ["old_{subject}.nii", "--atlas", "labels.nii", "--phenotypes", "old.csv"]
    assert cli("fit", *inputs, "--target", "score", "--out", "out", *QUICK).status == 0
    run = score("--phenotypes", "new.csv", maps=["new_{subject}.nii"])
    assert "Did not score 1 subject who took part in the fit: s50" in run.out


def test_every_site_but_one_and_then_that_one(cli, files, score):
    NEW.assign(site=np.repeat(list("ABCDEFGHI"), 10)).to_csv("new.csv")
    inputs = ["fit", "new.csv", "--hierarchy", "levels.csv", "--target", "score", "--out", "out"]
    assert "leaves nothing out" in cli(*inputs, "--where", "site!=Z").error
    left_out = [part for site in "ABCDE" for part in ("--where", f"site!={site}")]
    assert "Fitting 40 subjects" in cli(*inputs, "--groups", "site", *left_out, *QUICK).out
    picked = nms.load_phenotypes("new.csv", where={"site": ["A", "B", "!=b"]})
    assert set(picked["site"]) == {"A"}

    assert "same site (1 group)" in score("--where", "site=A").out
    two = ["--where", "site=A", "--where", "site=B"]
    assert "same site (2 groups)" in score(*two).out
    assert "allow for site (2 groups)" in score(*two, "--groups", "site").out
    assert "Did not score 40 subjects who took part" in score().out
    model = nms.load_model("out/model.nc")
    expected = nms.validate(model, X[:50], SCORE[:50], np.arange(50) // 10).scores
    assert_allclose(table("_scores")[["lower", "upper"]], expected[["lower", "upper"]], atol=1e-9)


def test_ratings_from_several_maps_with_sessions(cli, files, score):
    index = pd.MultiIndex.from_product([range(100, 145), [1, 2]], names=["subject", "session"])
    rating = pd.qcut(SCORE, 3, ["low", "mid", "high"]).to_numpy()
    site = np.repeat(list("ABCDEFGHI"), 10)
    X.set_axis(index).assign(rating=rating).to_csv("one.csv")
    toy(90, seed=6)[0].set_axis(index).assign(site=site).to_csv("two.csv")
    maps = ["a=one.csv", "b=two.csv"]
    flags = ["--target", "rating", "--ordered", "--classes", "low,mid,high", "--groups", "site"]
    flags += [part for site in "ABCDE" for part in ("--where", f"site!={site}")]
    assert (
        cli("fit", *maps, "--hierarchy", "levels.csv", *flags, "--out", "out", *QUICK).status == 0
    )
    run = score(maps=maps, target="rating")
    assert "Did not score 40 rows of 20 subjects who took part" in run.out
    assert "allow for site (5 groups)" in run.out
    assert list(table())[:5] == ["subject", "session", "observed", "scored", "predicted"]
    assert main_score()["metric"] == "concordance"
    assert score(maps=maps, target="rating").status == 0


def test_a_model_of_phenotypes_without_ids(cli, files, score):
    NEW[:50].to_csv("old.csv", index=False)
    NEW[50:].to_csv("new.csv", index=False)
    flags = ["--target", "score", "--covariates", ",".join(HIERARCHY.index[[0, 7]])]
    cli("phenotypes", "old.csv", *flags, "--out", "out", *QUICK)
    assert "no IDs by which to check" in score().out
    assert main_score()["mean"] == pytest.approx(r2_score(SCORE[50:], table()["predicted"]))
    assert "Every subject" in score(maps=["old.csv"]).error
    assert "predicts from p0" in score(target="p0").error
