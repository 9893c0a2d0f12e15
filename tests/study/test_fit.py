"""`fit` on small tables."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuromultiscale as nms
from neuromultiscale.study.results import brain


def record(folder="out"):
    return json.loads(Path(folder, "run.json").read_text())


def regions(folder="out"):
    return pd.read_csv(Path(folder, "regions.tsv"), sep="\t", index_col="region")


def test_result_folder(fit):
    run = fit()
    assert (run.status, run.error) == (0, "")
    assert "The positive class is patient" in run.out
    columns = (
        "level region mean sd lower upper inclusion sign_probability selected pattern r_hat ess"
    )
    assert Path("out/regions.tsv").read_text().split("\n")[0].split("\t") == columns.split()
    assert regions().query("selected").index.tolist() == ["p7"]
    assert regions()["mean"].idxmax() == "L1"
    np.testing.assert_allclose(nms.load_model("out/model.nc").summary()["mean"], regions()["mean"])
    assert (record()["n_subjects"], record()["positive_class"]) == (150, "patient")
    checksum = hashlib.sha256(Path("maps.csv").read_bytes()).hexdigest()
    assert record()["inputs_sha256"]["maps.csv"] == checksum
    assert Path("out/levels.png").exists()


def test_order_spelling_and_case_change_nothing(fit, files):
    fit()
    X, people = files
    X.iloc[::-1, ::-1].add_prefix("sub-", axis=0).to_csv("maps.csv", sep=";", decimal=",")
    people.iloc[:9, 1] = people["group"].iloc[:9].str.upper()
    people.sample(frac=1, random_state=0).rename(index=str.upper).to_csv("people.csv")
    assert fit(out="again", target="GROUP").status == 0
    assert regions("again").equals(regions())


def test_exclusions_are_counted_and_listed(fit, files):
    X, people = files
    X.loc["s4"], X.loc["s5"] = np.nan, 0
    X.drop("s1").to_csv("maps.csv")
    people.loc["s3", "score"] = np.nan
    people.drop("s2").to_csv("people.csv")
    run = fit(target="score")
    assert {entry["subject"]: entry["reason"] for entry in record()["exclusions"]} == {
        "s1": "no map",
        "s2": "no phenotype row",
        "s3": "a missing score",
        "s4": "no data in over half of the brain",
        "s5": "a map that is zero everywhere",
    }
    assert (run.out.count("Left out 1 subject"), record()["n_subjects"]) == (5, 145)


def test_third_class_needs_the_flag(fit, files):
    _, people = files
    sex = people["group"].map({"control": "F", "patient": "M"}).mask(people.index == "s0", "U")
    people.assign(group=sex).to_csv("people.csv")
    run = fit()
    assert run.status == 2
    assert f"F ({(sex == 'F').sum()})" in run.error
    assert "U (1)" in run.error
    assert "--classes F,M" in run.error
    assert fit("--classes", "male,F").status == 0
    assert (record()["positive_class"], record()["exclusions"][0]["subject"]) == ("F", "s0")
    assert regions().loc["L1", "mean"] < 0


def test_two_numbers_are_classes(fit, files):
    _, people = files
    people.assign(group=np.where(people["group"] == "patient", 10, 9)).to_csv("people.csv")
    fit()
    assert record()["positive_class"] == 10
    assert regions().loc["L1", "mean"] > 0


@pytest.mark.parametrize(
    ("more", "target", "message"),
    [
        ([], "age", "no column in people.csv, maps.csv named 'age'. Choose from: score, group"),
        ([], "spoilt", "subject s9 has 'unknown'"),
        (["--classes", "control,other"], "group", "--classes must name two labels"),
        (["--task", "social"], "group", "takes no --task"),
        (["--phenotypes", "absent.csv"], "group", "no file at absent.csv"),
        (["--link", "probit"], "score", "--link is for two classes"),
        (["--atlas", "nothing"], "group", "no atlas or label file named 'nothing'"),
    ],
)
def test_mistake_gives_one_message_and_no_output(fit, files, more, target, message):
    if target == "spoilt":
        people = files[1]
        people.assign(
            spoilt=people["score"].astype(str).mask(people.index == "s9", "unknown")
        ).to_csv("people.csv")
    before = set(Path().iterdir())
    run = fit(*more, target=target)
    assert (run.status, run.error.count("\n")) == (2, 1)
    assert message in run.error
    assert set(Path().iterdir()) == before


def test_only_result_folders_are_replaced_and_only_on_request(fit):
    fit()
    assert "--overwrite" in fit().error
    assert fit("--overwrite", "--seed", "5").status == 0
    assert record()["seed"] == 5
    Path("thesis").mkdir()
    Path("thesis/run.json").write_text("{}")
    assert "not a result folder" in fit("--overwrite", out="thesis").error
    Path("people.csv").rename("out/people.csv")
    Path("people.csv").symlink_to("out/people.csv")
    assert "which is in use" in fit("--overwrite").error


def test_failure_while_writing_keeps_the_old_results(fit, monkeypatch):
    fit()
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def disk_full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(brain, "_write_figures", disk_full)
    assert "No space left" in fit("--overwrite", "--seed", "5").error
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
