"""Simulated runs go through `contrasts` and `fit`, by the command that `fit` prints."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import WHOLE, save_dlabel, save_volume

from neuromultiscale.datasets.runs import simulate_fmriprep, simulate_hcp_runs
from neuromultiscale.spaces.grayordinates import Grayordinates

N_SUBJECTS = 20
KEYS = np.repeat([1, 2, 3, 4], 3)


def hcp_study(effects):
    simulate_hcp_runs("my runs", effects, Grayordinates(WHOLE))
    atlas = save_dlabel(Path("atlas.dlabel.nii"), KEYS, dict(enumerate("abcd", 1)))
    return "my runs", atlas, 900_001, "TOM-RANDOM"


def fmriprep_study(effects):
    effects[::2, 3] = np.nan  # Half of the masks lack a voxel of the planted parcel.
    Path("atlas.tsv").write_text("index\tname\n1\ta\n2\tb\n3\tc\n4\td\n")
    atlas = save_volume(Path("atlas.nii.gz"), KEYS.reshape(12, 1, 1))
    return simulate_fmriprep("my runs", effects), atlas, 1, "mental - rnd"


@pytest.mark.parametrize("study", [hcp_study, fmriprep_study])
def test_a_planted_effect_is_recovered(study, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    by_parcel = rng.normal(0, 1, (N_SUBJECTS, 4))
    runs, atlas, first, contrast = study(by_parcel[:, KEYS - 1])
    score = 3 * by_parcel[:, 1] + rng.normal(0, 0.5, N_SUBJECTS)
    people = pd.DataFrame({"subject": first + np.arange(N_SUBJECTS), "score": score})
    people.to_csv("people.csv", index=False)
    flags = ["--task", "social", "--contrast", contrast, "--atlas", atlas, "--target", "score"]
    flags += ["--phenotypes", "people.csv", "--cv", 0, "--jobs", 1, "--out", "fit"]

    refusal = cli("fit", runs, *flags)
    assert refusal.status == 2
    program, *command = shlex.split(refusal.error.splitlines()[-1])
    assert (program, command[0]) == ("neuromultiscale", "contrasts")
    made = cli(*command, "--jobs", 1)
    assert "has the maps of 20 subjects, from 40 runs" in made.out

    assert cli("fit", command[-1], *flags).status == 0
    assert json.loads(Path("fit/run.json").read_text())["maps"]["statistic"] == "zstat"
    report = Path("fit/report.html").read_text("utf-8")
    is_hcp = study is hcp_study
    assert f"periods over {200 if is_hcp else 100} s" in report
    assert ("their temporal derivatives" in report) == is_hcp
    assert ("six motion parameters" in report) != is_hcp
    assert all(text in report for text in ["-1 on rnd", "Abraham A et al."])
    findings = pd.read_csv("fit/findings.tsv", sep="\t")
    assert findings[["region", "sign"]].to_numpy().tolist() == [["b", 1]]
    if is_hcp:
        screen = ["--atlas", atlas, "--phenotypes", "people.csv", "--targets", "score", "--cv", 0]
        screen += ["--permutations", 19, "--jobs", 1, "--out", "screen"]
        assert cli("screen", command[-1], *screen).status == 0
        report = Path("screen/report.html").read_text("utf-8")
        assert all(text in report for text in ["AR(1) errors", "-1 on rnd", "Abraham A et al."])
    assert cli("predict", "fit", command[-1], "--out", "new.tsv").status == 0
    assert np.corrcoef(pd.read_csv("new.tsv", sep="\t")["predicted"], score)[0, 1] > 0.9

    for folder in sorted(Path(runs).glob("*[0-9]"))[1:]:
        folder.rename(folder.name)
    assert cli(*command[:-1], "other", "--high-pass", 0, "--jobs", 1).status == 0
    assert "have analysis" in cli("predict", "fit", "other", "--out", "other.tsv").error


def test_one_command_is_printed_for_several_contrasts(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs, atlas, _, _ = hcp_study(np.zeros((1, 12)))
    Path("social_contrasts").mkdir()
    Path("people.csv").write_text("subject,score\n900001,1\n")
    flags = ["--atlas", atlas, "--phenotypes", "people.csv", "--target", "score", "--out", "fit"]
    error = cli("fit", runs, "--contrast", "TOM", "--contrast", "mental - rnd", *flags).error
    assert error.splitlines()[1:] == [
        "  neuromultiscale contrasts 'my runs' --task SOCIAL --contrast TOM "
        "--contrast 'mental - rnd' --out social_contrasts_2"
    ]
