"""Every table reader, on its clean file as people and spreadsheets save it."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import neuromultiscale as nms
from neuromultiscale.features.region_values import read_region_values, region_values
from neuromultiscale.io.events import read_confounds, read_events
from neuromultiscale.io.phenotypes import read_phenotypes
from neuromultiscale.io.subject_tables import TableReader


def parcel_values(path, atlas):
    maps = region_values(read_region_values(path, atlas, None), atlas)
    return pd.DataFrame({name: entry.values for name, entry in maps.items()}).dropna(how="all")


# Each reader with a clean file, a label that may be in capitals, and one value that it must give.
READERS = {
    "phenotypes": (
        lambda path, _: nms.load_phenotypes(path),
        "subject,site,score\n101,Malmö,1.5\n102,Malmö,-0.25\n103,Zürich,3\n104,Malmö,4\n",
        "Malmö",
        -0.25,
    ),
    "parcels": (
        nms.load_parcel_table,
        "subject,L_V1_ROI,R_V1_ROI\n101,2.5,-0.25\n102,2.75,3.125\n",
        "L_V1_ROI",
        -0.25,
    ),
    "hierarchy": (
        lambda path, atlas: nms.load_atlas(atlas.name, path).hierarchy,
        "side,lobe,parcel\nL,Vorderhörner,L_V1_ROI\nL,back,L_V2_ROI\nR,other,R_V1_ROI\n",
        "L_V2_ROI",
        "Vorderhörner",
    ),
    "events": (
        lambda path, _: read_events(path).reset_index(drop=True),
        "onset,duration,trial_type\n-0.25,2,Häuser\n10.5,2,Häuser\n20,2.5,Häuser\n30,1,faces\n",
        "Häuser",
        -0.25,
    ),
    "confounds": (
        lambda path, _: read_confounds(path, ["trans_x", "csf"], 2).rename(columns=str.lower),
        "trans_x,rot_y,csf\n-0.25,0.5,700.5\n0.125,0.75,710\n",
        "csf",
        -0.25,
    ),
    "values": (parcel_values, "parcel,beta\nL_V1_ROI,1.5\nR_V1_ROI,-0.25\n", "R_V1_ROI", -0.25),
    "regions": (
        parcel_values,
        "level,region,mean\nhemisphere,L,1.5\nparcel,R_V1_ROI,-0.25\nparcel,R_V2_ROI,2\n"
        "parcel,R_V3_ROI,3\n",
        "level,region,mean",
        -0.25,
    ),
}
FORMS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.strip().encode(),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode("cp1252"),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text).encode(),
    "title": lambda text: f"Our study\n\n{text}".encode(),
    "Excel's empty rows": lambda text: f",,\n{text}\n,,\n".encode(),
    "spaces": lambda text: text.replace(",", " , ").replace("\n", "\u00a0\n").encode(),
    "minus sign": lambda text: text.replace("-0", "\u22120").encode(),
    "separate accents": lambda text: unicodedata.normalize("NFD", text).encode(),
}
pytestmark = pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")


@pytest.fixture(params=READERS)
def reader(request, tmp_path, glasser):
    """The clean text and its label, and a check that a file gives the same result."""
    read, text, label, value = READERS[request.param]
    clean = tmp_path / "clean.csv"
    clean.write_text(text, "utf-8")
    expected = read(clean, glasser)
    assert (expected == value).any(axis=None)
    return text, label, lambda path: assert_frame_equal(read(path, glasser), expected)


def test_text_forms(reader, tmp_path):
    text, label, check = reader
    forms = FORMS | {"capitals": lambda text: text.replace(label, label.upper(), 1).encode()}
    for name, form in forms.items():
        path = tmp_path / f"{name}.csv"
        path.write_bytes(form(text))
        check(path)


def test_workbook_with_notes_and_a_title(reader, tmp_path):
    _, _, check = reader
    path = tmp_path / "table.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.Series(["Made by us", "Do not edit"]).to_excel(writer, sheet_name="Notes", index=False)
        table = pd.read_csv(tmp_path / "clean.csv")
        table.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
        writer.sheets["Data"]["A1"] = "Our study"
    check(path)


def phenotypes(tmp_path, content):
    path = tmp_path / "people.csv"
    path.write_bytes(content)
    return nms.load_phenotypes(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_one_unusual_character_is_read_in_a_short_table_and_late_in_a_long_one(encoding, tmp_path):
    for label in ["é", "Ñ", "ß", "°C", "½", "5€", "µg", "m²", "„groß“"]:
        assert phenotypes(tmp_path, f"id,a\n1,{label}".encode(encoding)).at["1", "a"] == label
    rows = "".join(f"{number},{'Lund' * 100}\n" for number in range(2, 1000))
    assert phenotypes(tmp_path, f"id,a\n{rows}1,Malmö\n".encode(encoding)).at["1", "a"] == "Malmö"


@pytest.mark.parametrize("name", ["BMI", "MZ", "ID3"])
def test_a_header_that_starts_like_a_binary_format_is_text(name, tmp_path):
    assert phenotypes(tmp_path, f"{name},id\n1.5,7\n".encode()).at["7", name] == 1.5


def test_genotypes_stay_apart_and_other_spellings_are_merged_aloud(tmp_path):
    content = b"id,gene,site\n1,AA,Lund\n2,Aa,lund\n3,aa,Lund\n4,unknown,Lund\n"
    with pytest.warns(nms.DataWarning, match="site, so took lund as Lund"):
        table = phenotypes(tmp_path, content)
    assert table.to_dict("list") == {"gene": ["AA", "Aa", "aa", "unknown"], "site": ["Lund"] * 4}


@pytest.mark.parametrize(
    ("spellings", "ids"),
    [
        (["1", "1,000", "100,206"], ["1", "1000", "100206"]),
        (["999", "1.000", "1.000.000"], ["999", "1000", "1000000"]),
        (["1 000", "100 206"], ["1000", "100206"]),
        (["1.000", "25.000"], ["1", "25"]),
    ],
)
def test_ids_with_their_thousands_marked(spellings, ids, tmp_path):
    content = "id;a\n" + "".join(f"{spelling};1\n" for spelling in spellings)
    assert phenotypes(tmp_path, content.encode()).index.tolist() == ids


def test_codes_keep_their_digits(tmp_path):
    rows = [
        "id,site,family",
        "1,1.1,12345678901234561",
        "2,1.10,12345678901234562",
        "3,02,",
        "4,2.0,",
    ]
    assert phenotypes(tmp_path, "\n".join(rows).encode())["family"].nunique() == 2
    table = read_phenotypes(TableReader([tmp_path / "people.csv"]), coded=["Site"]).values
    assert table["site"].tolist() == ["1.1", "1.10", "2", "2"]


def test_workbook_with_a_hidden_sheet_and_a_table_of_notes(tmp_path):
    sheets = {
        "old": {"id": [7, 8], "a": [0, 0]},
        "about": {"Study": ["Date", "By"], "Ours": [1, 2]},
    }
    path = tmp_path / "people.xlsx"
    with pd.ExcelWriter(path) as writer:
        for name, table in (sheets | {"data": {"id": [7, 8], "a": [1, 2.5]}}).items():
            pd.DataFrame(table).to_excel(writer, sheet_name=name, index=False)
        writer.book.active = 2
        writer.sheets["old"].sheet_state = "hidden"
    assert nms.load_phenotypes(path)["a"].to_dict() == {"7": 1, "8": 2.5}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,age\n-,years\n1,20\n", "Line 2.*no id"),
        ("id,site\n1,Zürich\n".encode() + "2,Zürich\n".encode("cp1252"), "partly in UTF-8"),
        ("id,dose\n1,5 µg\n".encode() + "2,5 µg\n".encode("cp1252"), "partly in UTF-8"),
        ("id,site\n1,Lund\n".encode("utf-16-le"), "Save it as CSV in UTF-8"),
        ("id,site\n1,Lund\n".encode("utf-16")[:-1], "Save it as CSV in UTF-8"),
        (b"id\n1\n2\n", "only one column"),
        ("id,site\n1,東京、\n2,大阪、\n".encode("shift_jis"), "Save it as CSV in UTF-8"),
    ],
)
def test_unclear_files_are_refused(content, message, tmp_path):
    with pytest.raises(nms.InputError, match=message):
        phenotypes(tmp_path, content)


@pytest.mark.parametrize(
    "model",
    [
        nms.MultiscaleRegressor(covariates=["age"]),
        nms.MonomerRegressor(),
        nms.VaryingCoefficientRegressor(time="value"),
    ],
)
def test_one_spoilt_cell_does_not_turn_numbers_into_categories(model, tmp_path):
    rows = [f"{n},{'#DIV/0!' if n == 7 else 20 + n % 9},{n / 7}" for n in range(1, 200)]
    X = phenotypes(tmp_path, "\n".join(["id,age,value", *rows]).encode())
    with pytest.raises(nms.InputError, match=r"age holds mostly numbers.*row 7 has '#DIV/0!'"):
        model.fit(X, np.sin(np.arange(len(X))))
