"""FreeSurfer's formats and Analyze, each against its GIFTI or NIfTI twin."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import save_gifti, save_mgh, save_volume
from nibabel.freesurfer import write_annot, write_morph_data

import neuromultiscale as nms
from neuromultiscale.features.locations import locate_regions
from neuromultiscale.study.inputs.sources import PATH_TEMPLATE, source_kind

HEMISPHERES = ("lh", "rh")
# FreeSurfer's volumes run left, down and forward.
LIA = np.array([[-2.0, 0, 0, 3], [0, 0, 2, -5], [0, -2, 0, 4], [0, 0, 0, 1]])
VOLUME = np.random.default_rng(0).random((4, 5, 6)).astype("f4") + 1
COLOURS = np.array([[9, 9, 9, 0], [200, 0, 0, 0], [0, 200, 0, 0], [0, 0, 200, 0]])

pytestmark = pytest.mark.filterwarnings("ignore:Found no names")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source):
    return nms.load_maps({"1": source}).first.read()


def overwrite(path, offset, content):
    with Path(path).open("r+b") as file:
        file.seek(offset)
        file.write(content)


@pytest.mark.parametrize(
    ("ending", "shape"),
    [
        ("thickness", (12,)),
        ("mgh", (12, 1, 1)),
        ("mgh", (1, 1, 12)),
        ("mgz", (1707, 1, 6)),
        ("mgh", (1001, 1, 7)),
        ("mgh", (42, 47, 83)),
        ("nii", (1707, 1, 6)),
    ],
)
def test_an_overlay_is_read_as_its_gifti_twin(ending, shape):
    save = {"thickness": write_morph_data, "nii": save_volume}.get(ending, save_mgh)
    rng = np.random.default_rng(0)
    for hemi in HEMISPHERES:
        values = rng.random(np.prod(shape)).astype("f4")
        save(Path(f"{hemi}.{ending}"), values.reshape(shape, order="F"))
        save_gifti(Path(f"{hemi}.gii"), values)
    found = read([f"rh.{ending}", f"lh.{ending}"])
    twin = read(["lh.gii", "rh.gii"])
    np.testing.assert_array_equal(found.values, twin.values)
    assert found.space is twin.space


@pytest.mark.parametrize("name", ["a.mgh", "a.mgz"])
def test_an_mgh_volume_is_read_as_its_nifti_twin(name):
    found = read(save_mgh(Path(name), VOLUME, LIA))
    twin = read(save_volume(Path("a.nii"), VOLUME, LIA))
    np.testing.assert_array_equal(found.values, twin.values)
    assert found.space == twin.space


def test_an_mgh_volume_needs_an_orientation_and_an_overlay_does_not():
    for name, values in [("a.mgh", VOLUME), ("lh.mgh", np.ones(6)), ("rh.mgh", np.ones(6))]:
        overwrite(save_mgh(Path(name), values), 28, bytes(2))
    assert read(["lh.mgh", "rh.mgh"]).values.sum() == 12
    with pytest.raises(nms.InputError, match="which way is left"):
        read("a.mgh")


def test_a_recent_segmentation_is_an_atlas_whatever_its_plus_sign():
    keys = np.where(np.arange(4) < 2, 53, 17)[:, None, None] * np.ones(VOLUME.shape)
    overwrite(save_mgh(Path("aparc+aseg.mgh"), keys, LIA), 0, (257).to_bytes(4))
    save_mgh(Path("aparc+aseg.mgz"), keys, LIA)
    Path("FreeSurferColorLUT.txt").write_text("17 Left-Hip 1 2 3 0\n53 Right-Hip 4 5 6 0\n")
    maps = nms.load_maps([save_volume(Path("1.nii"), keys, LIA)])
    for name in ("aparc+aseg.mgh", "aparc+aseg.mgz"):
        with pytest.warns(nms.DataWarning, match="Took the names"):
            atlas = nms.load_atlas(name)
        assert nms.parcellate(maps, atlas).to_dict("list") == {"Left-Hip": [17], "Right-Hip": [53]}
        assert "not call MNI" in locate_regions(atlas).space


def save_annotations(labels, names, colours=COLOURS):
    for hemi in HEMISPHERES:
        write_annot(f"{hemi}.a.annot", np.array(labels), colours[: len(names)], names)
    return "{hemi}.a.annot"


def vertices_of(source):
    atlas = nms.load_atlas(source)
    parcels = atlas.parcels_on(atlas.labels().space)
    return {name: np.flatnonzero(parcels == i).tolist() for i, name in enumerate(atlas.parcels)}


@pytest.mark.filterwarnings("ignore:Label 0 is never")
@pytest.mark.parametrize(
    "wall",
    ["unknown", "corpuscallosum", "Medial_wall", "Background+FreeSurfer_Defined_Medial_Wall", "NA"],
)
def test_an_annotation_is_read_as_its_gifti_twin(wall):
    names = [wall, "one", "two"]
    for hemi in HEMISPHERES:
        save_gifti(Path(f"{hemi}.gii"), [0, 0, 1, 2], names=dict(enumerate(names)))
    expected = {"L_one": [2], "L_two": [3], "R_one": [6], "R_two": [7]}
    assert vertices_of(save_annotations([-1, 0, 1, 2], names)) == expected
    assert vertices_of("{hemi}.gii") == expected


def test_an_annotation_may_start_with_a_parcel_and_have_colours_that_it_does_not_list():
    source = save_annotations([0, 1, 1, -1], ["one", "two"])
    overwrite("lh.a.annot", 24, (100).to_bytes(4))  # This is the colour of vertex 2.
    with pytest.warns(nms.DataWarning, match="colour is not in its table"):
        assert vertices_of(source) == {"L_one": [0], "L_two": [1], "R_one": [4], "R_two": [5, 6]}


def test_an_annotation_whose_table_skips_numbers_keeps_its_names():
    source = save_annotations([0, 1], ["one", "two"])
    for hemi in HEMISPHERES:
        path = Path(f"{hemi}.a.annot")
        overwrite(path, 28, (6).to_bytes(4))  # This is the length of the table.
        overwrite(path, path.read_bytes().index(b"two") - 8, (5).to_bytes(4))
    assert vertices_of(source) == {"L_one": [0], "L_two": [1], "R_one": [2], "R_two": [3]}


def test_labels_of_one_colour_are_refused():
    with pytest.raises(nms.InputError, match="one colour to one, two"):
        nms.load_atlas(save_annotations([0, 1], ["one", "two"], COLOURS[[1, 1]]))


def test_a_stack_of_overlays_goes_by_the_list_of_subjects():
    for hemi, sign in zip(HEMISPHERES, (1, -1), strict=True):
        save_mgh(Path(f"{hemi}.all.mgz"), sign * np.ones((4, 1, 1, 3)) * [1, 2, 3])
    maps = nms.load_maps("{hemi}.all.mgz", subjects=list("cab"))
    table = nms.parcellate(maps, nms.load_atlas(save_annotations([0] * 4, ["x"])))
    expected = pd.DataFrame({"L_x": [1.0, 2, 3], "R_x": [-1.0, -2, -3]}, list("cab"))
    assert table.to_dict() == expected.to_dict()


def test_maps_on_a_subjects_own_mesh_are_refused_with_the_remedy(glasser):
    Path("bert/surf").mkdir(parents=True)
    write_morph_data("bert/surf/lh.thickness", np.ones(11))
    write_morph_data("bert/surf/rh.thickness", np.ones(13))
    template = "{subject}/surf/{hemi}.thickness"
    assert source_kind(template) == source_kind("bert/surf/lh.thickness") == PATH_TEMPLATE
    maps = nms.load_maps(template)
    for atlas in (glasser, nms.load_atlas(save_annotations([0] * 4, ["x"]))):
        with pytest.raises(nms.InputError, match=r"own mesh.*to fsaverage.*aparc\.stats"):
            nms.parcellate(maps, atlas)
    with pytest.raises(nms.InputError, match="own mesh"):
        nms.tensorize(maps)


@pytest.mark.parametrize("ending", ["thickness", "mgh", "mgz", "a.annot"])
def test_a_truncated_file_is_called_that(ending):
    values = np.random.default_rng(0).random(500)
    save_annotations([0] * 500, ["x"])
    for hemi in HEMISPHERES:
        write_morph_data(f"{hemi}.thickness", values)
        save_mgh(Path(f"{hemi}.mgh"), values)
        save_mgh(Path(f"{hemi}.mgz"), values)
    path = Path(f"lh.{ending}")
    content = path.read_bytes()
    for length in (5, 40, len(content) // 2):
        path.write_bytes(content[:length])
        with pytest.raises(nms.InputError, match="truncated"):
            read([path, f"rh.{ending}"])


@pytest.mark.filterwarnings("error")
def test_analyze_with_spms_mat_file_is_read_as_its_nifti_twin():
    neurological = nib.affines.from_matvec(2 * np.eye(3), [-3, -4, -1])
    nib.Spm2AnalyzeImage(VOLUME, neurological).to_filename("a.img")
    twin = read(save_volume(Path("a.nii"), VOLUME, neurological))
    for name in ("a.img", "a.hdr"):
        np.testing.assert_array_equal(read(name).values, twin.values)
        assert read(name).space == twin.space


@pytest.mark.parametrize(
    ("shape", "origin", "corner", "note"),
    [
        ((4, 5, 6), (2, 2, 1), (2, -2, 0), "radiological"),
        ((4, 5, 6), (0, 0, 0), (3, -4, -5), "at their centre"),
        ((91, 109, 91), (0, 0, 0), (90, -126, -72), "MNI templates"),
    ],
)
def test_analyze_alone_says_what_was_assumed(shape, origin, corner, note):
    image = nib.Spm2AnalyzeImage(np.ones(shape, "u1"), None)
    image.header.set_zooms((2, 2, 2))
    image.header["origin"][:3] = origin
    image.to_filename("a.img")
    with pytest.warns(nms.DataWarning) as notes:
        affine = read("a.img").space.affine
    assert "radiological" in str(notes[0].message)
    assert note in str(notes[-1].message)
    np.testing.assert_array_equal(affine, nib.affines.from_matvec(np.diag([-2, 2, 2]), corner))
    overwrite("a.hdr", 80, np.float32(-2).tobytes())
    with pytest.raises(nms.InputError, match="negative voxel size"):
        read("a.img")
