"""Who is who, which rows count, and which cells are missing. All values here are invented."""

import contextlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import neuromultiscale as nms
from neuromultiscale.io.subjects import check_distinct, match_ids
from neuromultiscale.io.templates import expand

pytestmark = pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")


@pytest.fixture(autouse=True, scope="module")
def _in_scratch_folder(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("tables")):
        yield


def load(*texts, **keywords):
    """A slash ends a line."""
    paths = [Path(f"{number}.csv") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text.replace("/", "\n"), "utf-8")
    return nms.load_phenotypes(paths, **keywords)


@pytest.mark.parametrize(
    "text",
    [
        ",cohort_id,a/0,11,1.5/1,12,2.5/2,13,3.5",
        ",a,cohort_id/4,1.5,11/0,2.5,12/7,3.5,13",
        "ID,subject,a/13,11,1.5/11,12,2.5/12,13,3.5",
        "family_id,RID,a/12,11,1.5/12,12,2.5/11,13,3.5",
        "age,id,a/12,11,1.5/12,12,2.5/11,13,3.5",
        "id,a/Who it is,Points/11,1.5/12,2.5/13,3.5",
        "RID,a/Subject ID,Points/,mm/11,1.5/12,2.5/13,3.5",
        "id,a/11,1.5/12,2.5/13,3.5/Total,7.5",
        "id,a/11,1.5/12,2.5/13,3.5/Total,7.5/Source: the clinic,/In mm,",
        "a,id/1.5,11/2.5,12/3.5,13/2.5,Mean/1,SD",
        ",id,a/0,11,1.5/1,12,2.5/2,13,3.5/3,Average:,2.5",
        "id,note,a/11,,1.5/12,,2.5/13,average,3.5",
        "note,id,a/,11,1.5/,12,2.5/total,13,3.5",
        "code,role,a/11,participant,1.5/12,participant,2.5/13,parent,3.5",
        "id,,,,a/11,1,1,1,1.5/12,2,2,subject,2.5/13,3,4,5,3.5",
        "id,a,b,b,b (column 3)/11,1.5,1,2,3/12,2.5,1,2,3/13,3.5,1,2,3",
        "id,a,,,/11,1.5,,,/12,2.5,1,2,3/13,3.5,4,subject,6",
        "ID,subject,a/x,11,1.5/y,12,2.5/mean,13,3.5",
        "id,a,a/11,1.5,1.5/12,2.5,2.5/13,3.5,3.5",
        ",id,a/0,11,1.5/1,12,2.5/2,13,3.5/3,12,2.50",
        "id,a,b/11,1.5,x\x0by/12,2.5,\x01/13,3.5,z/\x1a",
        'id,a,runs/11,1.500,"1,2"/12,2.500,1/13,3.500,2',
        "id\ta\truns/11\t1.500\t1,2/12\t2.500\t1/13\t3.500\t2",
    ],
)
@pytest.mark.parametrize("subjects", [None, ["11", "12", "13"]])
def test_each_subject_gets_the_right_value(text, subjects):
    table = load(text, subjects=subjects, columns="a")
    assert table["a"].to_dict() == {"11": 1.5, "12": 2.5, "13": 3.5}


RECORDS = "ID,RID,a/12,11,1/13,12,2/11,13,3"


@pytest.mark.parametrize("subjects", [None, [11, 12, 13]])
def test_two_columns_that_disagree_on_who_is_who_are_refused(subjects):
    with pytest.raises(nms.InputError, match=r"column ID.*column RID.*--subject-column"):
        load(RECORDS, subjects=subjects)
    assert load(RECORDS, subjects=subjects, subject_column="rid")["a"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("record", "name", "form"),
    [("ID", "scan", "{}"), ("record", "Patient No.", "{}"), ("subject", "folder", "sub-{}")],
)
def test_a_record_number_is_not_taken_over_a_column_of_any_name_that_matches(record, name, form):
    first, second, third = map(form.format, (11, 12, 13))
    text = f"{record},{name},a/12,{first},1/13,{second},2/11,{third},3"
    with pytest.raises(nms.InputError, match=f"column {record} .*column {name} "):
        load(text, subjects=[11, 12, 13])
    assert load(text, subjects=[11, 12, 13], subject_column=name)["a"].tolist() == [1, 2, 3]
    assert load(text, subjects=[11, 12, 13], subject_column=record)["a"].tolist() == [3, 1, 2]


def test_ages_and_relatives_are_no_rivals_to_the_subject_column():
    ages = "ID,age,a/21,23,1/22,30,2/23,30,3/24,41,4"
    assert load(ages, subjects=[23])["a"].tolist() == [3]
    text = "participant_id,twin,a/sub-1,sub-2,5/sub-2,sub-1,6"
    assert load(text, subjects=[1, 2])["a"].tolist() == [5, 6]


def test_a_name_that_two_tables_share_settles_it():
    other = "RID,b/11,1/12,2/13,3"
    for table in (load(RECORDS, other), load(other, RECORDS)):
        assert table["a"].equals(table["b"])


def test_values_settle_it_and_the_choice_is_reported():
    text = "subject,scan,a/1,x_1,5/2,no_scan,6/3,x_3,7/4,no_scan,8/5,x_5,9"
    with pytest.warns(nms.DataWarning, match="column scan .* 2 of its 3 match"):
        table = load(text, subjects=["x_3", "x_9", "x_1"])
    np.testing.assert_array_equal(table["a"], [7, np.nan, 5])


@pytest.mark.parametrize(
    "text",
    [
        ",PTID,a/1,x7,5/2,x8,6/3,x9,7",
        ",PTID,a/3,x7,5/1,x8,6/2,x9,7",
        "subject,rank,a/x7,2,5/x8,3,6/x9,1,7",
        "subject,ID,a/7,2,5/8,3,6/9,1,7",
    ],
)
def test_numbers_that_match_by_chance_are_not_taken(text):
    with pytest.raises(nms.InputError, match="--subject-column"):
        load(text, subjects=[1, 2, 3])


def test_a_parcel_table_takes_the_same_keywords():
    Path("brain.csv").write_text("ID,RID,visit,a\n12,11,1,2.5\n11,12,1,-1\n13,11,2,2.75\n")
    table = nms.load_parcel_table("brain.csv", subject_column="RID", where={"visit": 1}, missing=-1)
    assert table["a"].fillna(0).to_dict() == {"11": 2.5, "12": 0}


def test_many_zeros_are_missing_in_a_parcel_and_numbers_in_a_phenotype():
    thickness = np.r_[np.zeros(8), np.linspace(2.2, 2.8, 32)]
    lesions = np.r_[np.zeros(8), np.linspace(0.02, 1, 32)]
    table = pd.DataFrame({"subject": range(40), "L_V1_ROI": thickness, "R_V1_ROI": lesions})
    table.to_csv("zeros.csv", index=False)
    X = nms.load_parcel_table("zeros.csv", nms.load_atlas("glasser360"))
    assert X[["L_V1_ROI", "R_V1_ROI"]].count().tolist() == [32, 40]
    with pytest.warns(nms.DataWarning, match=r"zeros of L_V1_ROI \(8\) in zeros.csv as measured"):
        assert nms.load_phenotypes("zeros.csv").count().tolist() == [40, 40]


def test_small_negative_codes_are_missing_only_far_below_a_positive_measure():
    scores = np.r_[-1, -1, -4, 0, np.arange(80, 116)]
    changes = np.r_[-1, -1, -4, 0, np.arange(1, 37)]
    table = pd.DataFrame({"subject": range(40), "score": scores, "change": changes})
    assert load(table.to_csv(index=False)).count().tolist() == [36, 40]


def test_tables_of_different_subjects_are_not_joined_by_their_record_numbers():
    texts = ["subject,ID,a/11,1,5/12,2,6", "subject,ID,b/13,1,7/14,2,8"]
    with pytest.raises(nms.InputError, match="--subject-column"):
        load(*texts)
    assert len(load(*texts, subject_column="subject")) == 4


@pytest.mark.parametrize(
    ("ours", "theirs", "matches"),
    [
        (["NDAR_INV1"], ["sub-NDARINV1"], 1),
        (["002_S_0295"], ["002-s-0295"], 1),
        (["sub_01"], ["sub-01"], 1),
        (["1_12"], ["11_2"], 0),
        (["1_12", "11_2"], ["112"], 0),
        (["-5"], ["5"], 0),
    ],
)
def test_punctuation_counts_only_where_it_tells_subjects_apart(ours, theirs, matches):
    assert len(match_ids(ours, theirs)) == len(match_ids(theirs, ours)) == matches


VISITS = "id,stamp,visit,a/1,s,first,5/2,t,first,6/3,u,first,7/1,v,2,8/2,w,2,9"


def test_repeated_subjects_are_named_with_the_column_that_tells_their_rows_apart():
    with pytest.raises(nms.InputError, match=r"Subjects 1, 2 appear.*--where visit=first"):
        load(VISITS)
    assert load(VISITS, where={"Visit": "FIRST"})["a"].tolist() == [5, 6, 7]
    assert load(VISITS, subjects=[3])["a"].tolist() == [7]


def test_where_picks_subjects_in_whichever_table_has_the_column():
    other = "id,sex/1,F/2,male/3,M/4,M"
    assert load(other, VISITS, where={"visit": 2.0, "sex": "M"})["a"].to_dict() == {"2": 9}
    assert len(load(other, where={"id": [1, 4]})) == 2
    with pytest.raises(nms.InputError, match=r"visit=3\. Choose visit from: first, 2"):
        load(VISITS, where={"visit": 3})
    with pytest.raises(nms.InputError, match=r"no column in 0\.csv named 'wave'"):
        load(VISITS, where={"wave": 1})


def test_columns_that_share_a_name_matter_only_if_they_are_used():
    with pytest.warns(nms.DataWarning, match="share a name"):
        assert list(load("id,a,a/1,2,3")) == ["a (column 2)", "a (column 3)"]
    with pytest.raises(nms.InputError, match="more than one column named a"):
        load("id,a,a/1,2,3", columns="a")
    assert load("id,a,date/1,2,May", "id,b,date/1,3,June", columns=["a", "b"]).shape == (1, 2)


def test_missing_codes_are_blanked_and_listed():
    text = "id,age,hand,site,volume/1,20,R,1,950/2,999,-9999,2,999/3,31,L,999,1100/4,25,777,-9,870"
    with pytest.warns(nms.DataWarning, match=r"4 cells.*999 in age \(2\), -9999 in hand \(2\)"):
        table = load(text)
    blank = "id,age,hand,site,volume/1,20,R,1,950/2,,,2,999/3,31,L,999,1100/4,25,,,870"
    assert_frame_equal(table, load(blank))
    named = load("id,a/1,-1.0/2,Refused/3,4", missing=[-1, "refused"])
    np.testing.assert_array_equal(named["a"], [np.nan, np.nan, 4])


PEOPLE = pd.DataFrame(
    {
        "id": [1.0, 2, 3, 4],
        "sex": [1.0, 2, 1, -9],
        "age": [15.2, 999, 17, 22.4],
        "mood": [1.0, 3, 5, 8],
        "same": [1.0, 2, 1, 2],
    }
)
LABELS = {
    "sex": {1: "male", 2: "female", -9: "not given"},
    "age": {999: "Missing"},
    "mood": {1: "low", 5: "high", 8: "Don't know"},
}


def check_labelled(path):
    table = nms.load_phenotypes(path, missing=8)
    assert table["sex"].dropna().to_dict() == {"1": "male", "2": "female", "3": "male"}
    np.testing.assert_array_equal(table["age"], [15.2, np.nan, 17, 22.4])
    np.testing.assert_array_equal(table["mood"], [1, 3, 5, np.nan])
    assert nms.load_phenotypes(path).at["4", "mood"] == "Don't know"
    assert nms.load_phenotypes(path, where={"sex": 2}).index.tolist() == ["2"]
    return table


def test_stata():
    labels = LABELS | {"same": {1: "x", 2: "x"}}
    people = PEOPLE.astype({"age": "float32"})
    people.to_stata("people.dta", write_index=False, value_labels=labels)
    check_labelled("people.dta")
    Path("cut.dta").write_bytes(Path("people.dta").read_bytes()[:200])
    with pytest.raises(nms.InputError, match="could not be read as a file of Stata"):
        nms.load_phenotypes("cut.dta")


def test_spss(monkeypatch):
    pyreadstat = pytest.importorskip("pyreadstat")
    details = {"variable_value_labels": LABELS, "missing_ranges": {"same": [2]}}
    pyreadstat.write_sav(PEOPLE, "people.sav", **details)
    np.testing.assert_array_equal(check_labelled("people.sav")["same"], [1, np.nan, 1, np.nan])
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(nms.InputError, match="pip install pyreadstat"):
        nms.load_phenotypes("people.sav")


@pytest.mark.parametrize("name", ["old.xls", "locked.xlsx", "t.parquet", "t.rds", "t.json"])
def test_a_format_that_is_not_read_is_not_called_damaged(name):
    content = b'[{"id": 1},\n{"id": 2}]' if name == "t.json" else b"\xd0\xcf\x11\xe0\0\0\x81" * 9
    Path(name).write_bytes(content)
    with pytest.raises(nms.InputError, match="not in a format that is read here"):
        nms.load_phenotypes(name)


NAMES = st.sampled_from(["ID", "RID", "b", "", "Unnamed: 0", "index", "site", "b (column 2)"])
CELLS = st.sampled_from(
    [*"012-x²\x1a", "", "1,5", "-9999", "Total", "subject", "p1", "inf", "1e999", "2020-01-01"]
)
COLUMNS = st.tuples(NAMES, st.integers(0, 2), st.lists(CELLS, min_size=5, max_size=5))


@given(st.lists(COLUMNS, max_size=3), st.sampled_from(["p{}", "{}"]))
def test_columns_that_are_not_used_do_not_matter(columns, form):
    ids = [form.format(number) for number in range(1, 6)]
    scores = [2.125, 2.375, 2.625, 2.875, 3.125]
    table = pd.DataFrame({"participant_id": ids, "score": scores})
    for name, position, cells in columns:
        table.insert(position, name, cells, allow_duplicates=True)
    assert (
        load(table.to_csv(index=False), subjects=ids, columns="score")["score"].tolist() == scores
    )


ROWS = st.lists(st.lists(NAMES | CELLS, min_size=3, max_size=3).map(";".join), max_size=6)


@given(ROWS, ROWS)
@example(["a;a;a (column 2)", "p0;;0"], ["id;a", "1;2"])
def test_any_tables_are_read_or_refused(first, second):
    with contextlib.suppress(nms.InputError):
        assert load("/".join(first), "/".join(second)).index.is_unique


@given(*[st.lists(st.text("01asub-_.,²", max_size=6), max_size=4)] * 2)
def test_matching_never_merges_two_subjects(ours, theirs):
    with contextlib.suppress(nms.InputError):
        check_distinct(ours, "ours")
        check_distinct(theirs, "theirs")
        reverse = {known: spelling for spelling, known in match_ids(ours, theirs).items()}
        assert reverse == match_ids(theirs, ours)


@given(st.lists(st.sampled_from(["{subject}", "{hemi}", ".csv", *"*{}[]?~_0"]), max_size=5))
@example(["~", "}"])
@example(["~", "\0"])
def test_any_template_is_expanded_or_refused(pieces):
    with contextlib.suppress(nms.InputError):
        assert all(path.exists() for paths in expand("".join(pieces)).values() for path in paths)
