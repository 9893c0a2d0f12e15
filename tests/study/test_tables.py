"""From tables and flags to a cohort. The values are simulated unless a test takes `data`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import neuromultiscale as nms
from neuromultiscale.io.phenotypes import read_phenotypes
from neuromultiscale.study.inputs import connectomes, tables
from neuromultiscale.study.inputs.cohort import ImagedSubjects, read_cohort
from neuromultiscale.study.inputs.options import CohortOptions, MapOptions, TableOptions
from neuromultiscale.study.inputs.sources import open_source
from neuromultiscale.study.notes import noting

RNG = np.random.default_rng(0)
IDS = np.arange(201, 241)
BRAIN = pd.DataFrame(RNG.normal(2.5, 0.15, (40, 2)).round(3), columns=["a", "b"]).assign(RID=IDS)
PEOPLE = pd.DataFrame(
    {
        "ID": RNG.permutation(IDS),
        "RID": IDS,
        "score": (100 + 90 * (BRAIN["a"] - 2.5)).round(),
        "age": RNG.integers(20, 60, 40),
        "kind": IDS % 3,
        "clan": IDS // 4,
    }
)


@pytest.fixture(autouse=True)
def _hierarchy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("levels.csv").write_text("side,parcel\nL,a\nR,b\n")


def read_files(brain, people, flags=None, **roles):
    """Return the cohort, the entries of run.json, and what was said."""
    said = []
    with noting(said.append):
        reader = tables.open_tables(TableOptions(**flags or {}), [people], said.append)
        maps = MapOptions(maps=str(brain), hierarchy=Path("levels.csv"))
        source = open_source(maps, reader=reader)
        options = CohortOptions(phenotypes=(people,), **{"target": "score"} | roles)
        cohort = read_cohort(options, reader, source.imaged, is_scored=True)
        cohort = cohort.with_maps(source.parcel_means(list(cohort.X.index)), None)
    return cohort, tables.table_entries(reader, cohort.predictors), "\n".join(said)


def read(brain=BRAIN, people=PEOPLE, flags=None, **roles):
    brain.to_csv("brain.csv", index=False)
    people.to_csv("people.csv", index=False)
    return read_files("brain.csv", Path("people.csv"), flags, **roles)


def assert_same(first, second):
    assert_frame_equal(first.predictors, second.predictors)
    assert_series_equal(first.target.values, second.target.values)
    assert first.exclusions == second.exclusions


def with_cells(table, **cells):
    table = table.astype(object)
    for name, (row, value) in cells.items():
        table.loc[row, name] = value
    return table


@pytest.mark.parametrize("brain", [BRAIN, BRAIN.assign(scan_id=IDS[::-1])])
def test_a_record_number_is_not_taken_for_the_subject(brain):
    cohort, entries, said = read(brain)
    assert cohort.target.values.tolist() == PEOPLE["score"].tolist()
    assert cohort.X["a"].tolist() == BRAIN["a"].tolist()
    assert "column RID of people.csv as the subject IDs: 40 of its 40 match brain.csv" in said
    expected = {"file": "people.csv", "column": "RID", "n_subjects": 40, "n_matched": 40}
    assert entries["subject_columns"][1] == expected


def test_record_numbers_in_both_tables_need_the_flag():
    brain = BRAIN.assign(ID=IDS[::-1])
    with pytest.raises(nms.InputError, match="disagree on who is who"):
        read(brain)
    assert_same(read(brain, flags={"subject_column": ("RID",)})[0], read()[0])


def test_codes_give_the_cohort_of_blank_cells_and_are_listed_if_they_are_used():
    roles = {"covariates": ("age",), "categorical": ("kind",), "groups": "clan"}
    people = with_cells(PEOPLE, clan=(9, 999), ID=(8, -9999))
    coded = with_cells(people, score=(1, -9999), age=(2, 999), kind=(3, -9999), clan=(4, "?"))
    blank = with_cells(people, score=(1, ""), age=(2, ""), kind=(3, ""), clan=(4, ""))
    cohort, entries, said = read(with_cells(BRAIN, a=(5, 0)), coded, {"missing": ("?",)}, **roles)
    assert_same(cohort, read(with_cells(BRAIN, a=(5, "")), blank, **roles)[0])
    assert cohort.groups["210"] == "999"
    listed = {cell["column"]: cell["subject"] for cell in entries["missing_cells"]}
    assert listed == {"score": "202", "age": "203", "kind": "204", "clan": "205", "a": "206"}
    assert "999 in age (203)" in said


def test_where_picks_a_visit_in_both_tables():
    brain = pd.concat(
        [BRAIN.assign(visit=2, a=1, scan_id=IDS), BRAIN.assign(visit=1, scan_id=-IDS)]
    )
    people = pd.concat([PEOPLE.assign(visit=1), PEOPLE.assign(visit=2, score=0)])
    people["scan_id"] = [*-IDS, *IDS]
    people = people.drop(columns="ID")
    with pytest.raises(nms.InputError, match=r"201, 202, .* 240 appear .* --where visit="):
        read(brain, people)
    assert_same(read(brain, people, {"where": ["visit=1"]})[0], read()[0])
    cohort = read(flags={"where": ["kind=0", "kind=1"]})[0]
    assert list(cohort.exclusions.values()) == ["no row where kind=0 or 1"] * 13
    with pytest.raises(nms.InputError, match="COLUMN=VALUE"):
        read(flags={"where": ["age>30"]})


def test_a_parcel_must_have_one_column_and_others_need_not():
    extra = pd.DataFrame({0: "x", 1: np.inf}, BRAIN.index)
    assert_same(read(pd.concat([BRAIN, extra.set_axis(["c", "c"], axis=1)], axis=1))[0], read()[0])
    with pytest.raises(nms.InputError, match="lists a more than once"):
        read(pd.concat([BRAIN, extra.set_axis(["a", "c"], axis=1)], axis=1))


def test_nothing_that_is_recorded_gives_one_subjects_value():
    people = with_cells(PEOPLE.assign(score=PEOPLE["kind"]), score=(0, 7.25), ID=(1, "Rare"))
    cohort, entries, said = read(people=with_cells(people, ID=(2, "rare")))
    assert cohort.target.describe() == "Outcome: score (continuous; mean 1.2, SD 1.3)."
    assert "7.25" not in said + json.dumps(entries)
    assert "rare" not in said.casefold()


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
def test_few_new_subjects_are_judged_by_the_columns_of_the_fit():
    entries = read(covariates=("age", "clan"))[1]
    entries["means_and_sds"]["volume"] = [1400, 300]
    record = entries | {"options": {"missing": ["-1"]}}
    Path("new.csv").write_text("id,AGE,clan,volume,kind\n1,999,-1,999,99\n2,,55,2100,-9999\n")
    categories = {"kind": ["1", "2", "99"]}
    reader = tables.open_tables_as_in_training(
        TableOptions(), [Path("new.csv")], record, categories, print
    )
    values = read_phenotypes(reader, coded=["kind"]).values
    assert values.loc["1"].dropna().to_dict() == {"volume": 999, "kind": "99"}
    assert values.loc["2"].dropna().to_dict() == {"clan": 55, "volume": 2100}


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
def test_a_negative_code_in_a_skewed_positive_column_is_missing_in_new_subjects_too():
    skewed = np.geomspace(8, 85, 30)
    training = pd.DataFrame({"age": skewed, "change": skewed - 12})
    record = tables.table_entries(tables.open_tables(TableOptions(), [], print), training)
    Path("new.csv").write_text("id,age,change\n1,-9,-9\n2,0,0\n")
    reader = tables.open_tables_as_in_training(TableOptions(), [Path("new.csv")], record, {}, print)
    values = read_phenotypes(reader).values
    assert values.loc["1"].dropna().to_dict() == {"change": -9}
    assert values.loc["2"].tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")
def test_the_predictors_of_connectomes_follow_the_same_rules():
    with_cells(PEOPLE, age=(1, -999)).to_csv("people.csv", index=False)
    flags = TableOptions(subject_column=("RID",), where=["kind=1"])
    reader = tables.open_tables(flags, [Path("people.csv")], print)
    imaged = ImagedSubjects([f"sub-{number}" for number in IDS], "matrices", "matrix", {})
    table, _, builder = connectomes.read_predictors(reader, imaged, ("age",), (), ())
    assert table.index[table["age"].isna()].tolist() == ["sub-202"]
    assert len(builder.subjects) == 13


def test_the_flags_reach_a_fit_and_its_predictions(cli):
    people = with_cells(PEOPLE, age=(1, -1))
    pd.concat([people.assign(site="a, b"), people.assign(site="c", age=1)]).to_csv("people.csv")
    BRAIN.to_csv("brain.csv", index=False)
    inputs = ["brain.csv", "--phenotypes", "people.csv", "--where", "site=a, b"]
    roles = ["--target", "score", "--covariates", "age", "--covariate-model", "linear"]
    flags = ["--hierarchy", "levels.csv", "--missing", "-1,-2", "--cv", 0, "--jobs", 1]
    assert cli("fit", *inputs, *roles, *flags, "--out", "out").status == 0
    record = json.loads(Path("out/run.json").read_text())
    assert [cell["subject"] for cell in record["missing_cells"]] == ["202"]
    assert "-1 in age (202)" in cli("predict", "out", *inputs, "--out", "new.tsv").out
    assert len(pd.read_csv("new.tsv", sep="\t")) == 39


def write_hierarchy(table, suffix):
    names = [name for name in pd.read_csv(table, sep="\t", nrows=0) if name.endswith(suffix)]
    pd.DataFrame({"all": "cortex", "parcel": names}).to_csv("levels.csv", index=False)


def test_abide_as_published_gives_the_cohort_of_a_copy_with_its_codes_blanked(data):
    brain = data / "cohorts/abide/lh.aparc_table_thickness.tsv"
    published = data / "cohorts/abide/Phenotypic_V1_0b_preprocessed1.csv"
    write_hierarchy(brain, "_thickness")
    Path("blank.csv").write_bytes(published.read_bytes().replace(b"-9999", b""))
    roles = {"target": "FIQ", "covariates": ("AGE_AT_SCAN",), "categorical": ("DSM_IV_TR",)}
    cohort, entries, _ = read_files(brain, published, **roles)
    assert_same(cohort, read_files(brain, Path("blank.csv"), **roles)[0])
    assert entries["subject_columns"][1]["column"] == "FILE_ID"
    assert cohort.target.values["Pitt_0050003"] == 124
    assert len(cohort.X) == 898


def test_qtim_as_published(data):
    brain = data / "cohorts/qtim/fs5.3_ses-01.tsv"
    write_hierarchy(brain, "_thickavg")
    people = data / "cohorts/qtim/participants.tsv"
    cohort, entries, _ = read_files(brain, people, target="age", groups="family_id")
    assert entries["subject_columns"][1]["n_matched"] == 1135
    assert cohort.groups.nunique() == 649
