"""The `screen` command."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from toy import HIERARCHY

import neuromultiscale as nms
from neuromultiscale.io.sessions import row_key

HOSTILE = "Cog<img src=x> $a^"
QUICK = ["--hierarchy", "levels.csv", "--permutations", 99, "--jobs", 1, "--out", "out"]


@pytest.fixture
def people(files):
    _, people = files
    rng = np.random.default_rng(1)
    people["CogNoise"] = rng.standard_normal(150)
    people[HOSTILE] = people["score"].where(np.arange(150) >= 50)
    people["CogSame"] = 1
    people["age"] = rng.uniform(20, 60, 150).round(1)
    people["family"] = [f"fam{number // 2}" for number in range(150)]
    people.to_csv("people.csv")
    return people


@pytest.fixture
def screen(cli, people):
    def run(targets, *more):
        inputs = ["maps.csv", "--phenotypes", "people.csv", "--targets", targets]
        return cli("screen", *inputs, *QUICK, *more)

    return run


def written():
    return pd.read_csv("out/screen.tsv", sep="\t", index_col="target")


def test_a_screen_gives_the_numbers_of_the_function_and_a_fit_to_run(screen, cli, files, people):
    run = screen("group,cog*", "--covariates", "age", "--groups", "family", "--seed", 3)
    assert run.status == 0
    people = people.loc[sorted(people.index, key=row_key)]
    targets = people[["group", "CogNoise", HOSTILE, "CogSame"]]
    settings = {"covariates": "age", "groups": people["family"], "n_permutations": 99, "n_jobs": 1}
    X = files[0].loc[people.index].join(people["age"])
    with pytest.warns(nms.DataWarning, match="Skipped 1 target"):
        expected = nms.screen(X, targets, HIERARCHY, random_state=3, **settings).set_index("target")
    table = written()
    assert table["n"].to_dict() == {"group": 150, "CogNoise": 150, HOSTILE: 100, "CogSame": 150}
    numbers = ["score", "p", "p_fwe"]
    assert_allclose(table[numbers], expected.loc[table.index, numbers], atol=1e-4)
    assert "2 of 3 tested targets, beyond the covariates" in run.out
    assert list(json.loads(Path("out/screen.json").read_text())["columns"])[1:] == list(table)

    page = Path("out/report.html").read_text("utf-8")
    assert "<img src=x>" not in page
    assert "It is the same for everyone." in page
    assert "fam1" not in page + Path("out/run.json").read_text()
    command = html.unescape(re.search('id="fit-command">(.*)</code>', page)[1])
    words = shlex.split(command)
    assert cli(*words[1:], "--cv", 0, "--jobs", 1, "--draws", 20).status == 0
    record = json.loads(Path(words[-1], "run.json").read_text())
    assert (record["target"], record["groups"]) == (table.index[0], "family")
    assert list(record["covariates"]) == ["age"]

    assert "holds a screen" in cli("predict", "out", "maps.csv", "--out", "new.tsv").error
    assert "--overwrite" in screen("score").error
    assert screen("score", "--overwrite", "--cv", 0, "--where", "group=control").status == 0
    assert written()["n"].to_dict() == {"score": (people["group"] == "control").sum()}


@pytest.mark.parametrize("several", [False, True])
def test_patterns_take_no_ids_parcels_covariates_or_groups(cli, files, people, several):
    X, _ = files
    X.join(people).to_csv("maps.csv", index_label="subject")
    (X + np.random.default_rng(2).standard_normal(X.shape)).to_csv("b.csv", index_label="subject")
    maps = ["a=maps.csv", "b=b.csv"] if several else ["maps.csv"]
    roles = ["--covariates", "AGE", "--groups", "family", "--cv", 0]
    assert cli("screen", *maps, "--targets", "*", *roles, *QUICK).status == 0
    assert set(written().index) == set(people) - {"age", "family"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["score,Mem*"], "No column matches 'Mem*'"),
        (["scoer"], "There is no column"),
        (["ag*", "--covariates", "age"], "matches only IDs, parcels, covariates or groups"),
        (["age", "--covariates", "age"], "cannot be in --covariates"),
        (["p1"], "is one of the parcels"),
        (["CogSame"], "No target can be tested"),
        (["score", "--cv", 1], "--cv"),
        (["score", "--atlas", "none"], "takes no --atlas none"),
        ([","], "--targets is empty"),
    ],
)
def test_bad_requests_are_refused_and_leave_no_folder(screen, flags, message):
    run = screen(*flags)
    assert run.status != 0
    assert message in run.error
    assert not Path("out").exists()
