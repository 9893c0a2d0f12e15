import shutil
import subprocess

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import (
    WHOLE,
    brain_models,
    save_cifti,
    save_dlabel,
    save_gifti,
    save_volume,
    tiny_atlas,
)
from nibabel import cifti2
from nilearn.maskers import NiftiLabelsMasker, SurfaceLabelsMasker
from nilearn.surface import InMemoryMesh, SurfaceImage
from numpy.testing import assert_allclose, assert_array_equal

import neuromultiscale as nms
from neuromultiscale.datasets.hcp import GRID
from neuromultiscale.spaces.standard import BUNDLED, fs_lr_32k, hemisphere

CORTEX = np.concatenate([hemisphere(side).cortex for side in "LR"])
BOTH_MESHES = brain_models(range(32492), range(32492), 32492)


def means(files, atlas, **options):
    return nms.parcellate(nms.load_maps(dict(enumerate(files)), **options), atlas).to_numpy()


def test_every_layout_of_a_map_gives_the_same_means(tmp_path, glasser):
    values = np.where(CORTEX, np.random.default_rng(0).normal(size=CORTEX.size), 1e6)
    cortex = fs_lr_32k().cortex().axis
    left = hemisphere("L").cortex.sum()
    voxels = cifti2.BrainModelAxis.from_mask(np.ones((31870, 1, 1)), "ThalamusLeft", np.eye(4))
    files = [
        save_cifti(tmp_path / "59412.dscalar.nii", values[CORTEX], cortex),
        save_cifti(tmp_path / "64984.dscalar.nii", values, BOTH_MESHES),
        save_cifti(
            tmp_path / "91282.dtseries.nii", np.r_[values[CORTEX], np.ones(31870)], cortex + voxels
        ),
        save_cifti(
            tmp_path / "swapped.dscalar.nii",
            np.roll(values[CORTEX], -left),
            cortex[left:] + cortex[:left],
        ),
        (
            save_gifti(tmp_path / "L.func.gii", values[:32492]),
            save_gifti(tmp_path / "R.func.gii", values[32492:]),
        ),
    ]

    labels = nib.load(BUNDLED / "glasser360.dlabel.nii")
    keys = np.zeros(CORTEX.size, int)
    keys[CORTEX] = labels.get_fdata()[0]
    mesh = {
        name: InMemoryMesh(hemisphere(name[0].upper()).inflated, hemisphere("L").faces)
        for name in ("left", "right")
    }
    label_image, image = (
        SurfaceImage(mesh, dict(zip(mesh, np.split(a, 2), strict=True))) for a in (keys, values)
    )
    by_key = SurfaceLabelsMasker(label_image, standardize=None).fit().transform(image).ravel()
    names = [labels.header.get_axis(0).label[0][key][0] for key in range(1, 361)]
    expected = pd.Series(by_key, names)[glasser.parcels]
    assert_allclose(means(files, glasser), np.tile(expected, (5, 1)), atol=1e-6)


def test_volume_means_equal_nilearn(tmp_path, gordon):
    values = np.random.default_rng(1).normal(size=GRID.shape)
    path = save_volume(tmp_path / "las.nii", values, GRID.affine)
    nib.as_closest_canonical(nib.load(path)).to_filename(tmp_path / "ras.nii")
    expected = (
        NiftiLabelsMasker(gordon.paths("volume")[0], standardize=None).fit_transform(path).ravel()
    )
    assert_allclose(means([path, tmp_path / "ras.nii"], gordon), [expected] * 2, atol=1e-5)


def test_medial_wall_does_not_count(tmp_path):
    keys, values = np.zeros((2, CORTEX.size))
    columns = [*np.flatnonzero(CORTEX)[:2], np.flatnonzero(~CORTEX)[0]]
    keys[columns] = 1
    values[columns] = [2, 2, 0]
    atlas = nms.load_atlas(save_dlabel(tmp_path / "a.dlabel.nii", keys, {1: "a"}, BOTH_MESHES))
    assert means([save_cifti(tmp_path / "m.dscalar.nii", values, BOTH_MESHES)], atlas) == [[2]]


def test_nan_and_absent_vertices_do_not_count(tmp_path):
    files = [
        save_cifti(tmp_path / "nan.dscalar.nii", [2, 2, np.nan, 0, 0, 9] + [7] * 6),
        save_cifti(
            tmp_path / "few.dscalar.nii", [7, 2, 2, 0], brain_models([0, 2, 4], [1], order="RL")
        ),
    ]
    assert means(files, nms.load_atlas(tiny_atlas(tmp_path))).tolist() == [[2, 0, 7]] * 2


def test_voxels_outside_the_mask_do_not_count(tmp_path):
    atlas = nms.load_atlas(save_volume(tmp_path / "atlas.nii", [[[1, 1, 1]]]))
    mask = save_volume(tmp_path / "mask.nii", [[[1, 1, 0]]])
    assert means([save_volume(tmp_path / "m.nii", [[[2, 2, 0]]])], atlas) == [[2]]
    assert means([save_volume(tmp_path / "m.nii", [[[4, 0, 9]]])], atlas, mask=mask) == [[2]]
    with pytest.raises(nms.InputError, match=r"zero in 67%.*--mask"):
        means([save_volume(tmp_path / "m.nii", [[[4, 0, 0]]])], atlas)


def test_labels_on_another_grid_do_not_depend_on_orientation(tmp_path):
    """Every map voxel lies halfway between two atlas voxels."""
    atlas = nms.load_atlas(
        save_volume(tmp_path / "atlas.nii", np.c_[[1, 1, 1, 3, 3, 3, 3, 3]][..., None])
    )
    affine = nib.affines.from_matvec(np.diag([2.0, 1, 1]), [0.5, 0, 0])
    path = save_volume(tmp_path / "ras.nii", np.c_[[1, 2, 4, 6]][..., None], affine)
    nib.load(path).as_reoriented([[2, -1], [0, 1], [1, 1]]).to_filename(tmp_path / "other.nii")
    assert means([path, tmp_path / "other.nii"], atlas).tolist() == [[1, 4]] * 2


def test_subcortical_voxels_are_matched_by_position(tmp_path):
    voxels = cifti2.BrainModelAxis.from_mask(np.ones((3, 1, 1)), "PutamenRight", np.eye(4))
    labels = save_dlabel(
        tmp_path / "a.dlabel.nii", [0] * 12 + [1, 1, 2], {1: "x", 2: "y"}, WHOLE + voxels
    )
    path = save_cifti(tmp_path / "m.dscalar.nii", [5, 3, 1] + [0] * 12, voxels[::-1] + WHOLE)
    assert means([path], nms.load_atlas(labels)).tolist() == [[2, 5]]


def test_pscalar_is_matched_by_name(tmp_path):
    axis = cifti2.ParcelsAxis.from_brain_models(
        [("d", WHOLE[6:]), ("a", WHOLE[:3]), ("b", WHOLE[3:5])]
    )
    path = save_cifti(tmp_path / "m.pscalar.nii", [4, 1, 2], axis)
    assert means([path], nms.load_atlas(tiny_atlas(tmp_path))).tolist() == [[1, 2, 4]]


def test_saved_maps_parcellate_back(tmp_path, glasser):
    values = pd.Series(np.arange(360.0), glasser.parcels).drop("L_V1_ROI")
    nms.save_parcel_maps(values[::-1], glasser, tmp_path / "m.dscalar.nii")
    with pytest.warns(nms.DataWarning, match="L_V1_ROI"):
        assert_array_equal(
            means([tmp_path / "m.dscalar.nii"], glasser)[0], values.reindex(glasser.parcels)
        )


@pytest.mark.skipif(not shutil.which("wb_command"), reason="Needs Connectome Workbench.")
def test_workbench_reads_our_dscalar_and_finds_our_means(tmp_path, glasser):
    def workbench(*arguments):
        return subprocess.run(
            ["wb_command", *arguments], check=True, capture_output=True, text=True
        ).stdout

    ours = tmp_path / "m.dscalar.nii"
    theirs = tmp_path / "m.pscalar.nii"
    nms.save_parcel_maps({"first": np.arange(360.0), "second": np.ones(360)}, glasser, ours)
    information = " ".join(workbench("-file-information", ours).split())
    assert "Type: CIFTI - Dense Scalar" in information
    assert "Number of Maps: 2" in information
    assert workbench("-file-information", ours, "-only-map-names").split() == ["first", "second"]
    workbench("-cifti-parcellate", ours, BUNDLED / "glasser360.dlabel.nii", "COLUMN", theirs)
    assert_allclose(means([theirs], glasser, map_name="first")[0], np.arange(360))
