"""Images that come a hemisphere at a time, stacked, or in formats that are not read."""

import gzip
import pickle
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from builders import WHOLE, save_cifti, save_dlabel, save_gifti, save_mgh, save_volume, tiny_atlas

import neuromultiscale as nms

AFFINE = nib.affines.from_matvec(np.eye(3), [-1.5, 0, 0])
IS_LEFT = (np.arange(4) < 2)[:, None, None] * np.ones((4, 2, 2), bool)
HALVES = {"L": WHOLE[:6], "R": WHOLE[6:]}

pytestmark = pytest.mark.filterwarnings("ignore:Found no names")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def means(source, atlas=None, **options):
    atlas = nms.load_atlas(atlas or tiny_atlas(Path()))
    return nms.parcellate(nms.load_maps(source, **options), atlas)


def save_half(path, side, value):
    """Save a constant map of one hemisphere, in the format that the path names."""
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    if ".gii" in path.name:
        save_gifti(path, np.full(6, value), {"L": "CortexLeft", "R": "CortexRight"}[side])
    elif ".dscalar" in path.name:
        save_cifti(path, np.full(6, value), HALVES[side])
    elif "vertices" in path.name:
        save_volume(path, np.full((6, 1, 1), value))
    else:
        save_volume(path, value * (IS_LEFT if side == "L" else ~IS_LEFT), AFFINE)


@pytest.mark.parametrize("ending", ["gii.gz", "dscalar.nii", "vertices.nii.gz"])
def test_both_hemispheres_of_a_surface_are_read(ending):
    save_half(f"lh/sub-R1.{ending}", "L", 1)
    save_half(f"rh/sub-R1.{ending}", "R", 2)
    assert means("{hemi}/sub-{subject}." + ending).values.tolist() == [[1, 1, 2]]


def test_both_hemispheres_of_volumes_masks_and_atlases_are_read():
    for side, value in [("L", 3), ("R", 5)]:
        save_half(f"1_{side}.nii", side, value)
        save_half(f"labels_{side}.nii", side, 1)
        save_dlabel(Path(f"{side}.dlabel.nii"), [1] * 6, {1: "x"}, HALVES[side])
    for mask in (None, "labels_{hemi}.nii"):
        table = means("1_{hemi}.nii", "labels_{hemi}.nii", mask=mask, subjects=["1"])
        assert table.to_dict("list") == {"L_1": [3], "R_1": [5]}
    whole = save_cifti(Path("1.dscalar.nii"), [3] * 6 + [5] * 6)
    assert means([whole], "{hemi}.dlabel.nii").to_dict("list") == {"L_x": [3], "R_x": [5]}
    Path("R.dlabel.nii").unlink()
    with pytest.raises(nms.InputError, match="other hemisphere's file"):
        nms.load_atlas("{hemi}.dlabel.nii")


@pytest.mark.parametrize("ending", ["gii", "dscalar.nii", "nii"])
def test_files_that_hold_the_other_hemisphere_are_refused(ending):
    save_half(f"left/1.{ending}", "R", 1)
    save_half(f"right/1.{ending}", "L", 2)
    with pytest.raises(nms.InputError, match=r"holds the other|lies to the right"):
        means("{hemi}/{subject}." + ending)


def test_two_whole_brains_are_not_a_pair_of_hemispheres():
    for side in "LR":
        save_volume(Path(f"1.{side}.nii"), np.ones((4, 2, 2)))
        save_cifti(Path(f"c/1.{side}.dscalar.nii"), np.ones(12))
    with pytest.raises(nms.InputError, match="data in the same voxels"):
        means("{subject}.{hemi}.nii")
    with pytest.raises(nms.InputError, match="holds both hemispheres"):
        means("c/{subject}.{hemi}.dscalar.nii")


def save_stack(n_subjects=5):
    values = np.where(IS_LEFT, 1, -1)[..., None] * np.arange(1, n_subjects + 1)
    save_volume(Path("all.nii.gz"), values, AFFINE)
    save_volume(Path("atlas.nii"), 2 - IS_LEFT, AFFINE)
    Path("ids.txt").write_text("".join(f"p{n}\n" for n in range(n_subjects, 0, -1)))


def test_stacked_volumes_go_by_the_list_of_subjects(cli):
    save_stack(3)
    command = ["parcellate", "all.nii.gz", "--atlas", "atlas.nii", "--out", "x.csv"]
    assert "--subjects FILE" in cli(*command).error
    assert cli(*command, "--subjects", "ids.txt").status == 0
    assert Path("x.csv").read_text() == "subject,1,2\np3,1.0,-1.0\np2,2.0,-2.0\np1,3.0,-3.0\n"
    Path("headed.txt").write_text("SubjID\np3\np2\np1\n")
    assert list(nms.load_maps("all.nii.gz", subjects="headed.txt").subjects) == ["p3", "p2", "p1"]
    maps = pickle.loads(pickle.dumps(nms.load_maps("all.nii.gz", subjects="ids.txt")))
    assert maps.select(["p1"]).first.read().values.max() == 3
    for subjects, message in [
        (list("ab"), "3 subjects in all.nii.gz, but 2"),
        (list("aba"), "twi"),
    ]:
        with pytest.raises(nms.InputError, match=message):
            nms.load_maps("all.nii.gz", subjects=subjects)


def test_a_compressed_stack_is_unpacked_once_in_any_order_of_subjects(monkeypatch):
    values = np.random.default_rng(0).random((16, 16, 16, 30)).astype("f4") + 1
    maps = nms.load_maps(save_volume(Path("all.nii.gz"), values), subjects=range(30))
    backwards = type(maps)(dict(reversed(maps.files.items())))
    _, layout = nms.tensorize(maps.select([0]), resolution=1)
    starts = []
    for name in ("__init__", "_rewind"):
        original = getattr(gzip._GzipReader, name)
        monkeypatch.setattr(
            gzip._GzipReader, name, lambda *args, call=original: starts.append(1) or call(*args)
        )
    X, _ = nms.tensorize(backwards, layout)
    np.testing.assert_array_equal(X, values.reshape(-1, 30).T[::-1])
    assert len(starts) <= 2


def test_maps_that_name_their_subjects_are_matched_by_name():
    values = np.outer([1, 2], np.ones(12))
    path = save_cifti(Path("all.dscalar.nii"), values, maps=["sub-02_tom", "sub-01_tom"])
    with pytest.warns(nms.DataWarning, match="by its maps' names"):
        assert means(path, subjects=[1, 2])["a"].to_dict() == {"2": 1, "1": 2}
    save_cifti(path, values, maps=["#1", "#2"])
    assert means(path, subjects=[2, 1])["a"].to_dict() == {"2": 1, "1": 2}
    save_cifti(path, values, maps=["2", "3"])
    with pytest.raises(nms.InputError, match="named 2 where the list has 1"):
        means(path, subjects=[1, 2])


ONES = np.ones((2, 2, 2), "f4")
TRIANGLE = np.array([[0, 1, 2]])
SOUND_FILES = {
    "1.mgz": ("End it in .mgh", lambda path: save_mgh(Path("x.mgh"), ONES).rename(path)),
    "1.mgh": ("End it in .mgz", lambda path: save_mgh(Path("x.mgz"), ONES).rename(path)),
    "lh.white": ("mesh", lambda path: nib.freesurfer.write_geometry(path, np.eye(3), TRIANGLE)),
    "lh.thickness": ("in pairs", lambda path: nib.freesurfer.write_morph_data(path, np.ones(6))),
    "1.npy": ("another format.*NIfTI", lambda path: np.save(path, ONES)),
    "1.nii": ("Add .gz", lambda path: save_volume(Path("x.nii.gz"), ONES).rename(path)),
    "2.nii.gz": ("Remove .gz", lambda path: save_volume(Path("x.nii"), ONES).rename(path)),
    "1.nii.gz": ("complex", nib.Nifti1Image(ONES.astype("c8"), np.eye(4)).to_filename),
}


@pytest.mark.parametrize("name", SOUND_FILES)
def test_a_sound_file_is_never_called_damaged(name):
    message, save = SOUND_FILES[name]
    save(name)
    for load in (lambda: means([name]), lambda: nms.load_atlas(name)):
        with pytest.raises(nms.InputError, match=message) as error:
            load()
        assert "damaged" not in str(error.value)
