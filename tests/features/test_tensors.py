from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import brain_models, save_cifti, save_gifti, save_volume, tiny_atlas
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import neuromultiscale as nms
from neuromultiscale import memory
from neuromultiscale.features.arrangements import surface_layout
from neuromultiscale.spaces.standard import Mesh, fs_lr_32k, hemisphere

MESHES = [hemisphere(side) for side in "LR"]
XYZ = np.vstack([mesh.midthickness[mesh.cortex] for mesh in MESHES])


@pytest.fixture(scope="module")
def cortex(tmp_path_factory):
    """Three subjects whose maps are the x, y and z of each vertex."""
    folder = tmp_path_factory.mktemp("cortex")
    axis = fs_lr_32k().cortex().axis
    return nms.load_maps(
        {
            name: save_cifti(folder / f"{name}.dscalar.nii", XYZ[:, i], axis)
            for i, name in enumerate("xyz")
        }
    )


def volumes(folder, arrays, affines=None, **more):
    affines = affines or [np.diag([2.0, 2, 2, 1])] * len(arrays)
    paths = [
        save_volume(folder / f"sub-{i}.nii", *image)
        for i, image in enumerate(zip(arrays, affines, strict=True))
    ]
    return nms.load_maps(paths, **more)


def test_another_mesh_brings_its_own_vertices_and_medial_wall(tmp_path):
    half = MESHES[0]._replace(sphere=np.arange(18.0).reshape(6, 3), cortex=np.arange(6) > 0)
    mesh = Mesh("tiny", half, half)
    maps = nms.load_maps({"1": save_cifti(tmp_path / "1.dscalar.nii", np.arange(12))})
    X, layout = nms.tensorize(maps, surface_layout(mesh))
    assert X.loc["1"].tolist() == [1, 2, 3, 4, 5, 7, 8, 9, 10, 11]
    assert layout.coords.loc["R,1"].tolist() == [3, 4, 5, "R"]
    atlas = replace(nms.load_atlas(tiny_atlas(tmp_path)), mesh=mesh)
    assert nms.parcellate(maps, atlas).loc["1"].tolist() == [1.5, 3.5, 8.5]
    assert nms.centroid_layout(atlas).coords.loc["a"].tolist() == [4.5, 5.5, 6.5, "L"]


def test_vertices_lie_on_their_spheres_and_go_back_unchanged(cortex, tmp_path):
    X, layout = nms.tensorize(cortex)
    assert_array_equal(X.T, XYZ)
    assert_array_equal(layout.to_brain(X.loc["y"][::-1]), XYZ[:, 1])
    assert layout.coords.loc["R,100"].tolist() == [*MESHES[1].sphere[100], "R"]
    pair = [
        save_gifti(tmp_path / f"{s}.func.gii", m.midthickness[:, 0])
        for s, m in zip("LR", MESHES, strict=True)
    ]
    assert_frame_equal(nms.tensorize(nms.load_maps({"x": pair}), layout)[0], X[:1])


@pytest.mark.parametrize("size", [None, (40, 75)])
def test_a_flat_image_has_left_on_the_left_and_keeps_each_vertex_near_its_pixel(cortex, size):
    X, layout = nms.tensorize(cortex, "flat", size=size)
    x, _, z = images = layout.to_tensor(X)
    height, width = layout.shape
    mask = layout.mask
    assert images.shape == (3, *(size or (69, 180)))
    assert (x[:, : width // 2].max() < 3, x[:, -(width // 2) :].min() > -3) == (True, True)
    assert (
        z[: height // 3][mask[: height // 3]].mean()
        > z[-height // 3 :][mask[-height // 3 :]].mean() + 30
    )
    back = np.transpose([layout.to_brain(image) for image in images])
    assert np.linalg.norm(back - XYZ, axis=1).max() < 1300 / height
    assert not images[:, ~mask].any()


def test_centroids_are_parcel_means_at_the_middle_of_each_parcel(cortex, glasser):
    X, layout = nms.tensorize(cortex, "centroid", atlas=glasser)
    assert_frame_equal(X, nms.parcellate(cortex, glasser), check_names=False)
    vertices = nms.tensorize(cortex)[1]
    inside = vertices.regions(glasser)["parcel"] == "L_V1_ROI"
    assert_allclose(
        layout.coords.loc["L_V1_ROI"][:3].astype(float),
        vertices.coords[inside][["x", "y", "z"]].mean(),
        rtol=1e-4,
    )
    assert_array_equal(layout.to_brain(X.loc["x"])[inside], X.loc["x", "L_V1_ROI"])
    assert_array_equal(layout.regions(glasser), glasser.hierarchy)


@settings(max_examples=20)
@given(
    st.permutations(range(3)),
    st.tuples(*[st.sampled_from([-1, 1])] * 3),
    st.sampled_from([1, 4, 5, 6]),
)
def test_blocks_are_means_however_a_volume_is_stored(tmp_path_factory, order, flips, resolution):
    folder = tmp_path_factory.mktemp("v")
    values = np.random.default_rng(0).normal(size=(6, 7, 4))
    values[0] = 0
    affine = nib.affines.from_matvec(2 * np.eye(3), [-5, -6, 0])
    turned = nib.Nifti1Image(values, affine).as_reoriented(np.c_[order, flips])
    maps = volumes(folder, [turned.get_fdata(), values], [turned.affine, affine])
    X, layout = nms.tensorize(maps, resolution=resolution)
    inside = np.argwhere(values)
    side = {1: 2, 4: 4, 5: 4, 6: 6}[resolution]
    expected = pd.Series(values[values != 0]).groupby(list(((2 * inside + 1) // side).T)).mean()
    assert_allclose(X, [expected, expected], atol=1e-6)
    assert_array_equal(np.argwhere(layout.mask), expected.index.to_frame())
    assert_allclose(layout.coords, (np.argwhere(layout.mask) + 0.5) * side + [-6, -7, -1])
    layout.save_maps(layout.to_tensor(X)[0], folder / "back.nii.gz")
    back = nib.as_closest_canonical(nib.load(folder / "back.nii.gz")).get_fdata()[..., 0]
    assert_allclose(
        back[values != 0], expected[list(map(tuple, (2 * inside + 1) // side))], atol=1e-6
    )


def test_a_mask_makes_zero_a_value_and_thresholded_maps_need_one(tmp_path):
    arrays = np.zeros((3, 6, 2, 2))
    arrays[0, :2] = 1
    arrays[1, 2:4] = 2
    arrays[2, 4:] = 3
    with pytest.raises(nms.InputError, match=r"zero in 67%.*--mask"):
        nms.tensorize(volumes(tmp_path, arrays))
    mask = save_volume(tmp_path / "mask.nii", arrays[:2].sum(axis=0), np.diag([2.0, 2, 2, 1]))
    assert nms.tensorize(volumes(tmp_path, arrays, mask=mask))[0].values.tolist() == [
        [1, 0],
        [0, 2],
        [0, 0],
    ]
    with pytest.raises(nms.InputError, match="mask is empty"):
        nms.tensorize(volumes(tmp_path, arrays, mask=save_volume(mask, 0 * arrays[0])))


def test_mismatches_are_named(cortex, tmp_path):
    maps = volumes(tmp_path, [np.ones((4, 4, 4)), np.ones((4, 4, 5))])
    small = nms.load_maps(
        [save_cifti(tmp_path / "a.dscalar.nii", np.ones(4), brain_models([0, 1], [0, 1]))]
    )
    for source, arguments, message in [
        (maps, {}, "sub-1.nii: it has 4 x 4 x 5 voxels.*layout has 4 x 4 x 4"),
        (maps, {"layout": "flat"}, "Use the layout voxel"),
        (maps, {"resolution": 0}, "positive number"),
        (small, {}, "not on the fs_LR 32k mesh"),
        (cortex, {"layout": "voxel"}, "Use the layout surface or flat"),
        (cortex, {"layout": "centroid"}, "needs an atlas"),
        (cortex, {"layout": "flat", "size": (69,)}, "rows and columns"),
        (cortex, {"resolution": 3}, "for the voxel layout"),
    ]:
        with pytest.raises(nms.InputError, match=message):
            nms.tensorize(source, **arguments)
    X, _ = nms.tensorize(cortex, "flat")
    with pytest.raises(nms.InputError, match="layout that came with X"):
        nms.tensorize(cortex, "flat", size=(70, 180))[1].to_brain(X.mean())


def test_too_many_values_are_refused_after_one_map(cortex, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 1e6)
    broken = type(cortex)(cortex.files | {"z": cortex.files["z"]._replace(paths=(None,))})
    with pytest.raises(nms.InputError, match=r"3 maps of 59,412 points needs.*--size"):
        nms.tensorize(broken)


def test_points_are_named_by_place_so_another_field_of_view_cannot_be_misread(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 4, 4))
    affine = np.diag([2.0, 2, 2, 1])
    X, _ = nms.tensorize(volumes(tmp_path, [values]))
    affine[:3, 3] = -4
    assert_frame_equal(nms.tensorize(volumes(tmp_path, [np.pad(values, 2)], [affine]))[0], X)


def test_bilateral_parcels_have_no_centroid(tmp_path):
    labels = np.array([1, 2, 2, 1])[:, None, None] * np.ones((4, 2, 2))
    affine = nib.affines.from_matvec(np.eye(3), [-1.5, 0, 0])
    with pytest.raises(nms.InputError, match="both sides"):
        nms.centroid_layout(nms.load_atlas(save_volume(tmp_path / "atlas.nii", labels, affine)))
