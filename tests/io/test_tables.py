import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import neuromultiscale as nms
from neuromultiscale.io.subjects import plain_id
from neuromultiscale.io.tables import write_table

CLEAN = "subject,sex,site,score\n1,F,Zürich,1.5\n2,M,None,-0.25\n3,M,Malmö,\n"
EXPECTED = pd.DataFrame(
    {"sex": ["F", "M", "M"], "site": ["Zürich", "None", "Malmö"], "score": [1.5, -0.25, np.nan]},
    pd.Index(["1", "2", "3"], name="subject"),
)
VARIANTS = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "separator hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title": ("Our study, wave 2\n\n" + CLEAN).encode(),
    "padded title and empty rows": ("Study,,,\n,,,\n" + CLEAN + ",,,\n\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()).encode(),
    "BIDS": b"participant_id\tsex\tsite\tscore\nsub-01\tf\tZ\xc3\xbcrich\t1.5\n"
    b"sub-02\tMale\tNone\t-.25\nsub-03\tm\tMalm\xc3\xb6\tn/a\n",
    "ID last": "sex,site,score,Subject\nF,Zürich,1.5,1\nM,None,-0.25,2\nM,Malmö,NA,3\n".encode(),
    "R": 'sex site score\n"1" F Zürich 1.5\n"2" M None -0.25\n"3" M Malmö NA\n'.replace(
        '"1"', "01"
    ).encode(),
}


@pytest.mark.filterwarnings("ignore:The header.*row names")
@pytest.mark.parametrize("variant", VARIANTS)
def test_saved_forms_give_the_clean_result(variant, tmp_path):
    path = tmp_path / "table.csv"
    path.write_bytes(VARIANTS[variant])
    assert_frame_equal(nms.load_phenotypes(path), EXPECTED)


def test_workbook_with_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as writer:
        EXPECTED.rename(index=int).to_excel(writer, startrow=2, startcol=1)
        writer.sheets["Sheet1"]["A1"] = "Our study"
    assert_frame_equal(nms.load_phenotypes(tmp_path / "table.xlsx"), EXPECTED)


def read(tmp_path, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
    return nms.load_phenotypes(sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('id,a,b\n1,"1,234",0.5\n', 1234),
        ("id;a;b\n1;1,234;0,5\n", 1.234),
        ("id;a;b\n1;1.234;0,5\n", 1234),
        ("id,a\n1,1.234\n", 1.234),
        ("id;a\n1;1.234,5\n", 1234.5),
        ("id;a\n1;1,234\n", "1,234"),
        ("id,a\n1,52259_82122\n", "52259_82122"),
        ("id,a\n1,22-25\n", "22-25"),
    ],
)
def test_numbers_are_read_only_where_they_are_clear(text, expected, tmp_path):
    assert read(tmp_path, text).loc["1", "a"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,a\n7,1\n8,2\n7,3\n", "Subject 7 appears twice"),
        ("subject,a\n050772,1\nsub-50772,2\n", "050772 and sub-50772.*would be merged"),
        ("subject,a\n1,2\n2,3,4\n3,4\n", "Line 3.*3 cells"),
        ("subject,a,b\n1,2,3\n2,3,4\n3,4", "Line 4.*cut short"),
        ("subject,a\n1,2\n,3\n", "Line 3.*no subject"),
        ("a,b\n0.5,1\n0.7,2\n", "no subject IDs"),
        (",a\n0,5\n1,6\n", "only numbers its rows"),
        ("index,age,a\n1,30,5\n2,31,6\n", "only numbers its rows"),
        ("subject,age\n101,20,1\n102,30,2\n", "Line 2.*3 cells"),
        ('subject,a\n1,x\n2,"y\n3,z\n', "quote at about line 3"),
        ("subject,a\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_faults_are_named(text, message, tmp_path):
    with pytest.raises(nms.InputError, match=message):
        read(tmp_path, text)


def test_tables_are_joined_by_subject(tmp_path):
    table = read(tmp_path, "Subject,a,c\n1,10,x\n2,20,y\n", "id,b,c\nsub-03,3,z\nsub-02,2,y\n")
    assert table.loc["2"].to_dict() == {"a": 20, "c": "y", "b": 2}
    assert table["c"].to_dict() == {"1": "x", "2": "y", "3": "z"}
    assert read(tmp_path, "id,sex\n1,M\n", "id,sex\n1,male\n2,male\n")["sex"].tolist() == ["M", "M"]
    with pytest.raises(nms.InputError, match="disagree on c for 2"):
        read(tmp_path, "Subject,c\n2,y\n", "Subject,c\n2,w\n")


@given(st.integers(0, 10**20), st.sampled_from(["{}", "{:09}", "sub-{:07}", " {}.0 "]))
def test_spellings_of_a_number_are_one_subject(number, form):
    assert plain_id(form.format(number)) == str(number)


def test_names_stay_text_in_spreadsheets(tmp_path):
    write_table(pd.DataFrame({"=a": ["=1+1", "@x", "ok"], "b": [-1.5, 0, 2]}), tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text() == "'=a\tb\n'=1+1\t-1.5\n'@x\t0.0\nok\t2.0\n"


def test_real_tables(data):
    hcp = nms.load_phenotypes(data / "cohorts/hcp_unrestricted.csv")
    expected = pd.read_csv(data / "cohorts/hcp_unrestricted.csv", index_col=0).select_dtypes(
        "number"
    )
    # Four subjects have a lone zero in one test, in which all others score 29 to 60.
    expected.loc[expected["SCPT_TP"] == 0, ["SCPT_TP", "SCPT_SEN"]] = np.nan
    assert hcp.shape == (1206, 581)
    np.testing.assert_allclose(hcp[expected.columns], expected)
    bids = nms.load_phenotypes(data / "formats/ds000228_participants.tsv")
    assert bids.index[0] == "pixar001"
    assert bids["Age"].dtype == float
