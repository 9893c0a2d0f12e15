"""Where an atlas's names come from, and whether they agree with its geometry."""

import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import save_dlabel, save_gifti, save_volume

import neuromultiscale as nms
from neuromultiscale.hierarchy import named_sides

KEYS = np.array([[1, 3], [1, 3], [2, 4], [2, 4]])[..., None] * np.ones(2)
NAMES = ["Left back", "Right back", "Left front", "Right front"]
RIGHT_MEANS = dict(zip(NAMES, [10, 20, 30, 40], strict=True))

pytestmark = pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.delenv("FREESURFER_HOME", raising=False)


def volume(path="atlas.nii.gz", values=KEYS, first_x=-3):
    affine = nib.affines.from_matvec(2 * np.eye(3), [first_x, 0, 0])
    return save_volume(Path(path), values, affine)


def lines(pattern, names=NAMES, start=1):
    return "".join(pattern.format(key, name) + "\n" for key, name in enumerate(names, start))


def table(names=NAMES, start=1):
    return "index\tname\n" + lines("{}\t{}", names, start)


def fsl_xml(kind, start, image="/HO/maxprob"):
    header = f"<type>{kind}</type><images><summaryimagefile>{image}</summaryimagefile></images>"
    labels = lines('<label index="{}" x="1" y="1" z="1">{}</label>', start=start)
    return f"<atlas><header>{header}</header><data>{labels}</data></atlas>"


def means(atlas):
    maps = nms.load_maps([volume("sub-1.nii", 10 * KEYS)])
    return nms.parcellate(maps, nms.load_atlas(atlas)).iloc[0].to_dict()


@pytest.mark.parametrize(
    ("image", "lookup", "text"),
    [
        ("a.nii.gz", "a.tsv", table(["Clear Label", *NAMES], 0)),
        ("a.nii.gz", "a.csv", "id,label\n" + lines("{},{}")),
        ("a.nii", "a_LUT.txt", "# No. Name R G B A\n0 Unknown 0 0 0 0\n" + lines("{} {} 9 8 7 0")),
        ("a.nii", "a.lut", lines("{} 0.5 1.0 0.25 {}")),
        ("a.nii", "a.txt", lines('{} 255 0 0 1 1 1 "{}"')),
        ("a.nii", "a.txt", lines("{}\t{}\t-3.5\t20.1\t4")),
        ("aseg.nii", "FreeSurferColorLUT.txt", lines("{} {} 9 8 7 0", [*NAMES, "Other"])),
        ("sub-1/anat/sub-1_desc-x_dseg.nii.gz", "desc-x_dseg.tsv", table()),
        ("tpl-A_atlas-B_res-2_dseg.nii.gz", "atlas-B_dseg.tsv", table()),
        ("HO/maxprob.nii.gz", "HO.xml", fsl_xml("Probabilistic", 0)),
        ("HO/maxprob.nii.gz", "HO.xml", fsl_xml("Probabalistic", 0)),
        ("HO/maxprob.nii.gz", "HO.xml", fsl_xml("Label", 1)),
    ],
)
def test_names_are_found_where_the_format_keeps_them(image, lookup, text):
    Path(lookup).write_text(text)
    assert means(volume(image)) == RIGHT_MEANS


def test_the_second_number_of_mricrons_aal_is_no_part_of_a_name():
    names = ["Back_L", "Back_R", "Front_L", "Front_R"]
    Path("aal.nii.txt").write_text(lines("{} {} 2001", names))
    assert list(means(volume("aal.nii.gz"))) == names


def test_workbench_label_volume_names_itself():
    image = nib.load(volume("plain.nii"))
    labels = lines('<Label Key="{}"><![CDATA[{}]]></Label>', ["???", *NAMES], 0)
    xml = f"<VolumeInformation><LabelTable>{labels}</LabelTable></VolumeInformation>"
    content = f"<CaretExtension>{xml}</CaretExtension>".encode()
    image.header.extensions.append(nib.nifti1.Nifti1Extension(30, content))
    image.to_filename("atlas.nii.gz")
    assert means("atlas.nii.gz") == RIGHT_MEANS
    by_number = pd.DataFrame({"side": list("LRLR"), "parcel": list("1234")})
    assert nms.load_atlas("atlas.nii.gz", by_number).parcels.tolist() == list("1234")


def test_files_that_name_other_atlases_are_not_used(monkeypatch):
    Path("atlas-C_dseg.tsv").write_text(table())
    Path("HO.xml").write_text(fsl_xml("Label", 1))
    Path("atlas-B_dseg.lut").write_bytes(bytes(range(256)) * 3)
    Path("../FreeSurferColorLUT.txt").write_text(lines("{} {} 9 8 7 0"))
    monkeypatch.setenv("FREESURFER_HOME", "..")
    with pytest.warns(nms.DataWarning, match="no names.*header.*atlas-B_dseg.tsv.*lut.*FSL's XML"):
        assert list(means(volume("atlas-B_dseg.nii"))) == list("1234")
    assert means(volume("aparc+aseg.nii")) == RIGHT_MEANS


def test_names_counted_from_zero_get_their_parcels():
    Path("atlas.tsv").write_text(table(start=0))
    with pytest.warns(nms.DataWarning, match="count from 0"):
        assert means(volume()) == RIGHT_MEANS


def test_a_name_at_zero_that_may_be_the_background_is_refused():
    Path("atlas.tsv").write_text(table(list("abcde"), 0))
    with pytest.raises(nms.InputError, match=r"names label 0 'a'.*add 1"):
        nms.load_atlas(volume())


@pytest.mark.parametrize("first_x", [-3, 40])
def test_volume_whose_names_contradict_it_is_refused_wherever_its_midline_is(first_x):
    Path("atlas.tsv").write_text(table())
    atlas = nms.load_atlas(volume(first_x=first_x))
    assert atlas.hierarchy["hemisphere"].tolist() == list("LRLR")
    for flipped in (KEYS[::-1], np.dstack([KEYS[:, :1], KEYS[::-1, 1:]])):
        with pytest.raises(nms.InputError, match=r"atlas.tsv names \d parcels for the wrong hemi"):
            nms.load_atlas(volume(values=flipped, first_x=first_x))


def test_surface_atlases_whose_names_contradict_them_are_refused():
    path = save_dlabel(Path("a.dlabel.nii"), [1] * 6 + [2] * 6, {1: "R_V1", 2: "L_V1"})
    with pytest.raises(nms.InputError, match="R_V1 is on the left, L_V1 is on the right"):
        nms.load_atlas(path)
    for side in "LR":
        save_gifti(Path(f"{side}.label.gii"), [1, 1, 1], names={1: "ctx-lh-cuneus"})
    with pytest.raises(nms.InputError, match="ctx-lh-cuneus is on the right"):
        nms.load_atlas("{hemi}.label.gii")


def test_hierarchy_that_contradicts_the_atlas_is_refused(glasser):
    swapped = glasser.hierarchy["hemisphere"].map({"L": "right", "R": "left"})
    with pytest.raises(nms.InputError, match=r"360 parcels for the wrong.*column hemisphere"):
        nms.load_atlas("glasser360", glasser.hierarchy.assign(hemisphere=swapped))
    levels = pd.DataFrame({"lobe": ["lh_a", "rh_a", "rh_a", "rh_b"], "parcel": list("1234")})
    with pytest.raises(nms.InputError, match=r"3 \(lobe rh_a\) is on the left"):
        nms.load_atlas(volume(), levels)


@pytest.mark.parametrize(
    ("names", "sides"),
    [
        (["Right-L-Sg", "R_Default_l", "CortexLeft", "SFG_L_7_1", "HIP-rh"], "RRLLR"),
        (["L-Sg", "area_46_r", "R", "bright", "PFCl", "cleft", "left to right"], "-------"),
        (["a", "b", "c", "L_Amygdala", "R_Amygdala"], "---LR"),
    ],
)
def test_only_words_that_mean_a_side_are_taken_for_one(names, sides):
    assert "".join(named_sides(names).get(name, "-") for name in names) == sides


@pytest.mark.parametrize(
    ("names", "parcels"),
    [
        (["", "one", "two", "two_1"], ["one", "two", "two_1"]),
        (["???", "net", "net", "other"], ["net_1", "net_2", "other"]),
        (["???", "net", "net", "net_1"], ["net_2", "net_3", "net_1"]),
    ],
)
def test_gifti_labels_without_a_name_or_with_a_shared_one(names, parcels):
    for side in "LR":
        save_gifti(Path(f"{side}.label.gii"), np.arange(8) % 4, names=dict(enumerate(names)))
    with warnings.catch_warnings(record=True, action="always") as notes:
        atlas = nms.load_atlas("{hemi}.label.gii")
    assert atlas.parcels.tolist() == [f"{side}_{name}" for side in "LR" for name in parcels]
    assert len(notes) == ("net" in names)
