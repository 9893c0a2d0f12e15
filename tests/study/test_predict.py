import json
import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import save_volume
from numpy.testing import assert_allclose
from toy import toy

import neuromultiscale as nms

NEW, SCORE, GROUP = toy(400, seed=5)


def predicted():
    return pd.read_csv("new.tsv", sep="\t", index_col=0)


def test_number_with_intervals_that_cover(cli, fit):
    fit(target="score")
    NEW.iloc[:, ::-1].to_csv("new.csv")
    assert cli("predict", "out", "new.csv", "--out", "new.tsv").status == 0
    assert_allclose(predicted()["predicted"], nms.load_model("out/model.nc").predict(NEW))
    assert SCORE.between(predicted()["lower"], predicted()["upper"]).mean() == pytest.approx(
        0.95, abs=0.04
    )


def test_classes_with_covariates_in_other_spellings(cli, fit, files):
    files[1].assign(sex=["F", "M"] * 75).to_csv("people.csv")
    fit("--covariates", "sex", "--classes", "patient,control")
    NEW[:3].to_csv("new.csv")
    assert "--phenotypes" in cli("predict", "out", "new.csv", "--out", "new.tsv").error
    Path("more.csv").write_text("id,Sex\nS1,female\nS0,male\n")
    run = cli("predict", "out", "new.csv", "--phenotypes", "more.csv", "--out", "new.tsv")
    assert "1 subject with no sex: s2" in run.out
    expected = nms.load_model("out/model.nc").predict_proba(NEW[:2].assign(sex=["M", "F"]))[:, 0]
    table = predicted()
    assert_allclose(table["predicted"], expected)
    assert table["predicted"].between(table["lower"], table["upper"], "neither").all()
    assert set(table["positive_class"]) == {"control"}


@pytest.mark.parametrize(
    ("maps", "flags", "message"),
    [
        (NEW.add_prefix("other"), [], "names no parcel"),
        (NEW.iloc[:, :6], [], "no data in 2 of the model's 8 parcels"),
        (NEW * 100, [], "same units"),
        (NEW, ["--atlas", "glasser360"], "Leave out --atlas"),
        (NEW, ["--out", "out/regions.tsv"], "would replace"),
    ],
)
def test_other_data_is_refused(cli, fit, maps, flags, message):
    fit()
    maps.to_csv("new.csv")
    run = cli("predict", "out", "new.csv", "--out", "new.tsv", *flags)
    assert (run.status, Path("new.tsv").exists()) == (2, False)
    assert message in run.error


def test_covariates_keep_their_codes_and_their_units(cli, fit, files):
    files[1].assign(scanner=["01", "02", "3T"] * 50, age=np.arange(150) % 9 + 30).to_csv(
        "people.csv"
    )
    fit("--covariates", "scanner,age", target="score")
    NEW[:1].to_csv("new.csv")
    arguments = ["predict", "out", "new.csv", "--phenotypes", "more.csv", "--out", "new.tsv"]
    Path("more.csv").write_text("id,scanner,age\ns0,01,33\n")
    assert "Training had no" not in cli(*arguments).out
    expected = nms.load_model("out/model.nc").predict(NEW[:1].assign(scanner="01", age=33))
    assert_allclose(predicted()["predicted"], expected)
    Path("more.csv").write_text("id,scanner,age\ns0,01,396\n")
    assert "values of age lie typically" in cli(*arguments).error


def test_volumes_must_share_the_grid_and_the_atlas(cli, files, tmp_path):
    for subject, values in files[0][:30].iterrows():
        save_volume(tmp_path / f"{subject}.nii", values.to_numpy().reshape(2, 2, 2))
    labels = np.arange(1, 9).reshape(2, 2, 2)
    atlas = save_volume(tmp_path / "atlas/labels.nii", labels)
    flags = ["--phenotypes", "people.csv", "--target", "score", "--cv", 0, "--out", "out"]
    assert cli("fit", "{subject}.nii", "--atlas", atlas, *flags).status == 0

    def predict(*more):
        return cli("predict", "out", "new/{subject}.nii", "--out", "new.tsv", *more)

    Path("new").mkdir()
    nib.load("s1.nii").as_reoriented([[1, -1], [0, 1], [2, 1]]).to_filename("new/a.nii")
    assert predict().status == 0
    expected = nms.load_model("out/model.nc").predict(files[0].to_numpy()[1:2])
    assert_allclose(predicted()["predicted"], expected, rtol=1e-5)
    atlas.rename("atlas/moved.nii")
    assert "--atlas" in predict().error
    assert predict("--atlas", "atlas/moved.nii").status == 0
    assert "is another" in predict("--atlas", save_volume(atlas, labels[::-1])).error
    save_volume(tmp_path / "new/b.nii", labels, np.diag([0.5, 0.5, 0.5, 1]))
    assert "the map of b has" in predict("--atlas", "atlas/moved.nii").error


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "format version 2.*Upgrade"), ({"atlas": None}, "damaged at 'atlas'")],
)
def test_a_newer_or_damaged_record_is_refused(cli, fit, change, message):
    assert fit().status == 0
    record = Path("out/run.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    result = cli("predict", "out", "maps.csv", "--out", "new.csv")
    assert result.status == 2
    assert re.search(message, result.error)
