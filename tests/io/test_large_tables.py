"""A large table's measurements skip the stage of text. Nothing else may differ."""

import warnings

import numpy as np
import pandas as pd
import pytest

import neuromultiscale as nms
from neuromultiscale.io import large_tables
from neuromultiscale.io.subject_columns import USUAL_NAMES

ROWS = [
    f"s{number},{number % 2},{number // 20}.{number % 20},{first!r},{second:.3f}"
    for number, (first, second) in enumerate(
        np.random.default_rng(0).normal(3, 1, (240, 2)).tolist()
    )
]
# Each last line, and whether the table is still tidy enough.
LAST_LINES = {
    "s900,1,9.9,2.5,2.5": True,
    "s900,1,9.9,NA,": True,
    "s900,1,9.9,-9999,7.25": True,
    '"s900",1,9.9, 2.5,2.5': True,
    "Mean,,,2.5,2.5": True,
    ",,,,": True,
    ",1,9.9,2.5,2.5": True,
    ROWS[0]: True,
    "s0,1,9.9,2.5,2.5": True,
    "s900,1,9.9,2.5": False,
    "s900,1,9.9,2.5,2.5,2.5": False,
    "s900,1,9.9,failed,2.5": False,
    "s900,1,9.9,inf,2.5": False,
    's900,1,9.9,"2,5",2.5': False,
    "subject,visit,family,V1,V2": False,
}


def read(path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            return nms.load_parcel_table(path, missing=7.25), [str(w.message) for w in caught]
        except nms.InputError as error:
            return pd.DataFrame(), str(error)


def write(folder, last):
    path = folder / "table.csv"
    path.write_text("\n".join(["subject,visit,family,V1,V2", *ROWS, last]))
    return path


@pytest.mark.parametrize(("last", "is_tidy"), LAST_LINES.items())
def test_values_notes_and_refusals_are_those_of_a_small_table(tmp_path, monkeypatch, last, is_tidy):
    path = write(tmp_path, last)
    expected, said = read(path)
    monkeypatch.setattr(large_tables, "_LEAST_BYTES", 0)
    assert (large_tables.read_large_table(path, USUAL_NAMES, ()) is not None) == is_tidy
    values, notes = read(path)
    pd.testing.assert_frame_equal(values, expected, rtol=1e-14, atol=0)
    assert notes == said


def test_a_named_column_of_codes_keeps_its_spelling(tmp_path, monkeypatch):
    monkeypatch.setattr(large_tables, "_LEAST_BYTES", 0)
    table = nms.load_parcel_table(write(tmp_path, ""), subject_column="family")
    assert {"1.1", "1.10"} < set(table.index)
