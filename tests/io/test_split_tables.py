"""Tables that come as a file for each hemisphere or subject. The values are simulated."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import save_gifti

import neuromultiscale as nms

APARC = """# Table of FreeSurfer cortical parcellation anatomical statistics
#
# hemi {hemi}
# Measure Cortex, MeanThickness, Mean Thickness, {mean}, mm
# Measure Cortex, CortexVol Total cortical gray matter volume, 400000.5, mm^3
# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, {size}, mm^3
# NTableCols 10
# ColHeaders StructName NumVert SurfArea GrayVol ThickAvg ThickStd MeanCurv GausCurv FoldInd CurvInd
alpha      1407    933   2328  {alpha} 0.397     0.085     0.015        6     0.9
beta        645    449   1291  {beta} 0.572     0.124     0.028        9     0.9
"""
ASEG = """# Title Segmentation Statistics
# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1.5e6, mm^3
# NRows 3
# ColHeaders  Index SegId NVoxels Volume_mm3 StructName normMean normStdDev
  1   4      7433     7433.0  Left-Lateral-Ventricle   27.1  12.3
  2  10      8000     {volume}  {thalamus}     90.0   8.0
  3  26       600      610.0  Left-Accumbens-area         70.0   7.0
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def atlas():
    for side in "LR":
        names = dict(enumerate(["unknown", "alpha", "beta"]))
        save_gifti(Path(f"{side}.label.gii"), np.arange(12) % 3, names=names)
    return nms.load_atlas("{hemi}.label.gii")


def write(**files):
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text.replace(" ", "\n"))


def write_aparc():
    for subject in (1, 2):
        for hemi, shift in [("lh", 0), ("rh", 0.5)]:
            values = {"alpha": subject + shift, "beta": subject + shift + 0.25, "mean": shift}
            text = APARC.format(hemi=hemi, size=subject * 1e6, **values)
            Path(f"s{subject}.{hemi}.stats").write_text(text)


def test_hemispheres_are_joined_by_subject(atlas):
    write(
        lh="lh.aparc.thickness,lh_alpha_thickness,lh_beta_thickness,eTIV 2,2.1,2.2,8 1,1.1,1.2,7 "
        "5,5.1,5.2,9",
        rh="rh.aparc.thickness,rh_beta_thickness,rh_alpha_thickness,eTIV sub-01,1.4,1.3,7.0 "
        "sub-02,2.4,2.3,8.0",
    )
    with warnings.catch_warnings(record=True, action="always") as notes:
        X = nms.load_parcel_table("{hemi}.csv", atlas)
        everything = nms.load_parcel_table("{hemi}.csv")
    assert X.T.to_dict("list") == {"1": [1.1, 1.2, 1.3, 1.4], "2": [2.1, 2.2, 2.3, 2.4]}
    assert everything["eTIV"].tolist() == [8, 7]
    assert {str(note.message) for note in notes} == {
        "Left out 1 subject of {hemi}.csv with only one hemisphere: 5."
    }


def test_names_without_a_side_get_their_files_and_visits_are_picked_first(atlas):
    write(
        L="id,visit,alpha,beta a,1,1.1,1.2 a,2,9,9 b,1,2.1,2.2",
        R="id,visit,alpha,beta b,1,2.3,2.4 a,2,8,8 a,1,1.3,1.4",
    )
    X = nms.load_parcel_table("{hemi}.csv", atlas, where={"visit": 1})
    assert X.T.to_dict("list") == {"a": [1.1, 1.2, 1.3, 1.4], "b": [2.1, 2.2, 2.3, 2.4]}
    with pytest.raises(nms.InputError, match=r"Subject a appears twice.*--where visit=1"):
        nms.load_parcel_table("{hemi}.csv", atlas)


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        ("id,alpha a,1.1", None, "matches only"),
        ("id,alpha a,1.1", "id,alpha b,1.2", "No subject is in both"),
        ("alpha,beta 1.1,1.2 2.1,2.2", "alpha,beta 1.3,1.4 2.3,2.4", "no subject IDs"),
        (",alpha 0,1.1 1,2.1", ",alpha 0,1.3 1,2.3", "no subject IDs"),
        ("id,lh_alpha,lh_beta a,1,2", "id,lh_alpha,lh_beta a,3,4", "named for the left"),
        ("lh.aparc.thickness,alpha a,1.1", "rh.aparc.area,alpha a,900", "same atlas and measure"),
    ],
)
def test_hemispheres_that_cannot_be_joined_are_refused(left, right, message, atlas):
    write(lh=left, **({"rh": right} if right else {}))
    with pytest.raises(nms.InputError, match=message):
        nms.load_parcel_table("{hemi}.csv", atlas)


def test_each_subject_may_have_a_table_of_one_row(atlas):
    write(s1="Left_alpha,Right_beta 1.1,1.4", s2="Right_beta,Left_alpha n/a,2.1")
    X = nms.load_parcel_table("s{subject}.csv", atlas)
    np.testing.assert_array_equal(X[["L_alpha", "R_beta"]], [[1.1, 1.4], [2.1, np.nan]])
    assert X.index.tolist() == ["1", "2"]
    write(s3="Left_alpha,Right_beta 1.1,1.4 1.2,1.5")
    with pytest.raises(nms.InputError, match=r"s3.csv is not one subject's table"):
        nms.load_parcel_table("s{subject}.csv", atlas)
    write(s3="Left_alpha,Right_beta,c,d,e 1,2,3,4,5")
    with pytest.raises(nms.InputError, match=r"s3.csv has 5 values.*same atlas"):
        nms.load_parcel_table("s{subject}.csv", atlas)


def test_cortical_stats_files(atlas):
    write_aparc()
    Path("s3.lh.stats").write_text(Path("s1.lh.stats").read_text())
    template = "s{subject}.{hemi}.stats"
    with pytest.warns(nms.DataWarning, match="only one hemisphere: 3"):
        X = nms.load_parcel_table(template, atlas, measure="thickavg")
    assert X.T.to_dict("list") == {"1": [1, 1.25, 1.5, 1.75], "2": [2, 2.25, 2.5, 2.75]}
    Path("s3.lh.stats").unlink()
    everything = nms.load_parcel_table(template).loc["2"]
    assert everything[["eTIV", "CortexVol", "rh_MeanThickness"]].tolist() == [2e6, 400000.5, 0.5]
    with pytest.raises(nms.InputError, match=r"area, volume, thickness.*--map thickness"):
        nms.load_parcel_table(template, atlas)
    with pytest.raises(nms.InputError, match=r"one subject's file.*\{subject\}"):
        nms.load_parcel_table("s1.lh.stats", atlas)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "rows do not match"),
        (lambda text: "", "no ColHeaders"),
        (lambda text: text.replace("hemi lh", "hemi rh"), "of the right hemisphere"),
    ],
)
def test_a_faulty_stats_file_is_named(damage, message, atlas):
    write_aparc()
    Path("s2.lh.stats").write_text(damage(Path("s2.lh.stats").read_text()))
    with pytest.raises(nms.InputError, match=f"s2.lh.stats.*{message}"):
        nms.load_parcel_table("s{subject}.{hemi}.stats", atlas, measure="thickness")


def test_subcortical_stats_files_of_two_releases():
    Path("a.stats").write_text(ASEG.format(volume=8000.5, thalamus="Left-Thalamus-Proper"))
    Path("b.stats").write_text(ASEG.format(volume=7000.5, thalamus="Left-Thalamus"))
    X = nms.load_parcel_table("{subject}.stats", nms.load_atlas("aseg")).dropna(axis=1)
    expected = {"Left-Thalamus": [8000.5, 7000.5], "Left-Accumbens-area": [610, 610]}
    assert X.to_dict("list") == expected


@pytest.mark.parametrize(("ours", "theirs"), [("desikan", "dkt"), ("dkt", "desikan")])
def test_desikan_and_dkt_are_not_taken_for_each_other(ours, theirs):
    pd.DataFrame(2.5, ["a"], nms.load_atlas(theirs).parcels).to_csv("t.csv", index_label="id")
    with pytest.raises(nms.InputError, match=f"has the parcels of {theirs}"):
        nms.load_parcel_table("t.csv", nms.load_atlas(ours))
    with pytest.warns(nms.DataWarning, match="the hierarchy"):
        some = nms.load_atlas(theirs, nms.load_atlas(theirs).hierarchy[:5])
    with pytest.warns(nms.DataWarning, match="outside the hierarchy"):
        assert nms.load_parcel_table("t.csv", some).shape == (1, 5)
