"""Several rows a subject, in tables and in paths. The values are made up."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import neuromultiscale as nms

ROWS = [("1", "1"), ("1", "2"), ("2", "1")]
INDEX = pd.MultiIndex.from_tuples(ROWS, names=["subject", "session"])


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, *lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def test_a_column_tells_rows_apart_however_it_spells_a_session():
    write("t.csv", "Visit,subject,a", "ses-01,1,1.5", "2,1,2.5", "1.0,2,3.5")
    X = nms.load_parcel_table("t.csv", session="visit")
    pd.testing.assert_frame_equal(X, pd.DataFrame({"a": [1.5, 2.5, 3.5]}, INDEX))
    with pytest.raises(nms.InputError, match="--session Visit, or session='Visit'"):
        nms.load_parcel_table("t.csv")


@pytest.mark.parametrize(
    ("line", "session", "message"),
    [
        ("1,ses-01,9.5", "visit", "Subject 1 session 1 appears twice"),
        ("2,,9.5", "visit", "A row of 2 in t.csv has no visit"),
        ("2,1,9.5", "vist", "no column in t.csv named 'vist'"),
        ("2,1,9.5", "subject", "subject holds the subject IDs"),
        ("2,1,9.5", ["visit"], "must name one column"),
    ],
)
def test_rows_that_cannot_be_told_apart_are_refused(line, session, message):
    write("t.csv", "subject,visit,a", "1,1,1.5", "1,2,2.5", line)
    with pytest.raises(nms.InputError, match=message):
        nms.load_parcel_table("t.csv", session=session)


def test_copies_count_once_and_a_named_code_is_no_session():
    write("t.csv", "subject,visit,a", "1,1,1.5", "1,01,1.5", "1,2,2.5", "2,1,3.5", "2,-1,4.5")
    with pytest.warns(nms.DataWarning) as caught:
        X = nms.load_parcel_table("t.csv", session="visit", missing=-1)
    assert list(X.index) == ROWS
    assert "Left out 1 row of t.csv with a missing visit: 2." in str(caught[0].message)
    assert "Counted 1 row of 1 subject" in str(caught[1].message)


def test_each_sessions_table_keeps_its_own_ids_order_and_decimal_mark():
    write("ses-01.csv", "participant_id,a,b", "sub-02,3.5,3.125", "sub-01,1.5,1.125")
    write("ses-02.csv", "b;subject;a", "2,125;1;2,5")
    X = nms.load_parcel_table("ses-{session}.csv").loc[ROWS]
    assert X.to_dict("list") == {"a": [1.5, 2.5, 3.5], "b": [1.125, 2.125, 3.125]}
    assert list(nms.load_parcel_table("ses-{session}.csv", where={"session": "ses-2"}).index) == [
        ("1", "2")
    ]


def test_a_session_in_the_file_must_be_that_of_its_path():
    write("ses-01.csv", "subject,session,a", "1,2,1.5")
    with pytest.raises(nms.InputError, match="has 2 where the path has the session 01"):
        nms.load_parcel_table("ses-{session}.csv")


@pytest.mark.parametrize(
    "template", ["{hemi}.csv", "{hemi}_{session}.tsv", "{subject}/{session}/{hemi}.csv"]
)
def test_hemispheres_are_joined_by_subject_and_session(template):
    write("lh.csv", "subject,visit,a", "1,1,1.5", "1,2,2.5", "2,1,3.5", "2,2,4.5")
    write("rh.csv", "subject,Visit,a", "2,01,7.5", "1,02,6.5", "1,01,5.5")
    write("lh_1.tsv", "subject\ta", "1\t1.5", "2\t3.5")
    write("rh_1.tsv", "subject\ta", "2\t7.5", "1\t5.5")
    write("lh_2.tsv", "subject\ta", "1\t2.5", "2\t4.5")
    write("rh_2.tsv", "subject\ta", "1\t6.5")
    write("2/2/lh.csv", "a,b", "4.5,0")
    for left, (subject, session) in enumerate(ROWS, 1):
        write(f"{subject}/{session}/lh.csv", "a,b", f"{left}.5,0")
        write(f"{subject}/{session}/rh.csv", "a,b", f"{left + 4}.5,0")
    with pytest.warns(nms.DataWarning, match="1 row of 1 subject .* hemisphere: 2 session 2"):
        X = nms.load_parcel_table(template, session="visit")
    assert len(X) == 3
    assert X.loc[ROWS, ["lh_a", "rh_a"]].to_numpy().tolist() == [[1.5, 5.5], [2.5, 6.5], [3.5, 7.5]]


def test_stats_files_take_a_session():
    for volume, (subject, session) in enumerate(ROWS, 4001):
        lines = ["# ColHeaders Index Volume_mm3 StructName", f"1 {volume} Left-Putamen"]
        write(f"sub-{subject}_ses-{session}/stats/aseg.stats", *lines)
    X = nms.load_parcel_table("sub-{subject}_ses-{session}/stats/aseg.stats")
    expected = pd.DataFrame({"Left-Putamen_volume": [4001.0, 4002, 4003]}, INDEX)
    pd.testing.assert_frame_equal(X, expected)


def test_phenotypes_are_matched_by_session_or_repeated_with_a_note():
    write("visits.csv", "subject,session_id,mood", "2,ses-01,30", "1,ses-02,20", "1,ses-01,10")
    write("people.csv", "subject,age,age_ses02", "2,50,", "1,40,41")
    with pytest.warns(nms.DataWarning, match="same age in every session. It also has age_ses02"):
        table = nms.load_phenotypes(
            "people.csv", "visits.csv", subjects=INDEX, columns=["age", "mood"]
        )
    expected = pd.DataFrame({"age": [40.0, 40, 50], "mood": [10.0, 20, 30]}, INDEX)
    pd.testing.assert_frame_equal(table, expected)
    with pytest.warns(nms.DataWarning, match="in every session"):
        alone = nms.load_phenotypes("people.csv", "visits.csv", session="session_id")
    pd.testing.assert_frame_equal(alone.loc[ROWS, ["age", "mood"]], expected)


def test_one_row_a_subject_is_not_repeated_if_it_names_its_session():
    write("visits.csv", "subject,session,mood", "1,1,10", "2,1,30")
    mood = nms.load_phenotypes("visits.csv", subjects=INDEX)["mood"]
    np.testing.assert_array_equal(mood, [10, np.nan, 30])


def test_sessions_are_never_matched_by_position():
    write("named.csv", "subject,session,mood", "1,pre,10", "1,post,20", "2,pre,30")
    with pytest.raises(nms.InputError, match=r"same session in .*\(pre, post\).*\(1, 2\)"):
        nms.load_phenotypes("named.csv", subjects=INDEX)
    write("from_zero.csv", "subject,session,mood", "1,0,10", "1,1,20", "2,0,30")
    with pytest.warns(nms.DataWarning, match="has 0, and only the given subjects has 2"):
        nms.load_phenotypes("from_zero.csv", subjects=INDEX)
    with pytest.raises(nms.InputError, match="there are none in the given subjects"):
        nms.load_phenotypes("named.csv", subjects=["1", "2"], session="session")
    with pytest.raises(nms.InputError, match="named 'visit'"):
        nms.load_phenotypes("named.csv", session="visit")


def save_volume(path, value):
    nib.Nifti1Image(np.full((2, 2, 2), value, np.float32), np.eye(4)).to_filename(path)


def test_maps_and_masks_take_a_session():
    for value, name in enumerate(["sub-01_ses-01", "sub-01_ses-02", "sub-02_ses-1"], 1):
        save_volume(f"{name}_z.nii", value)
        save_volume(f"{name}_mask.nii", value != 2)
    template = "sub-{subject}_ses-{session}_z.nii"
    maps = nms.load_maps(template, mask=template.replace("_z", "_mask"))
    assert repr(maps) == "Maps(3 rows of 2 subjects)"
    assert list(maps.select(["sub-1"]).subjects) == ROWS[:2]
    assert list(maps.select([(1, "ses-2")]).subjects) == ROWS[1:2]
    X, _ = nms.tensorize(maps)
    pd.testing.assert_index_equal(X.index, INDEX)
    np.testing.assert_array_equal(X.mean(axis=1), [1, np.nan, 3])
    with pytest.raises(nms.InputError, match=r"put \{session\} where they differ"):
        nms.load_maps("sub-{subject}_ses-*_z.nii")
    save_volume("sub-01_ses-1_z.nii", 4)
    with pytest.raises(nms.InputError, match=r"01 session 01 and 01 session 1 .* would be merged"):
        nms.load_maps(template)


def test_a_name_that_divides_in_two_ways_is_refused():
    save_volume("NYU_01_pre.nii", 1)
    with pytest.raises(nms.InputError, match="where the subject ends and the session starts"):
        nms.load_maps("{subject}_{session}.nii")
