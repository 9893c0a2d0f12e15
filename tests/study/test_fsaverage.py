"""Simulated maps on fsaverage5, from their files to those of the results."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from builders import save_mgh
from scipy.spatial import KDTree

import neuromultiscale as nms
from neuromultiscale.features.export import result_paths, space_of
from neuromultiscale.io.images import open_images, read_map
from neuromultiscale.spaces.fsaverage import fsaverage, is_on_other_mesh, refuse_other_mesh
from neuromultiscale.spaces.grayordinates import whole_meshes
from neuromultiscale.spaces.standard import column_coordinates, fs_lr_32k
from neuromultiscale.spaces.subcortex import subcortical_voxels
from neuromultiscale.study.inputs.compatibility import check_space
from neuromultiscale.study.inputs.sources import NO_ATLAS, MapSource
from neuromultiscale.study.results.record import _describe_layout

SIZE = 10_242
HEMISPHERES = ("lh", "rh")
PLANTED = "L_supramarginal"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def desikan():
    return nms.load_atlas("desikan")


def cortex(size=SIZE):
    return np.array([fsaverage(size).left.cortex, fsaverage(size).right.cortex])


def save_pair(folder, values):
    for hemi, half in zip(HEMISPHERES, values, strict=True):
        save_mgh(Path(folder, f"{hemi}.thickness.mgh"), half)
    return nms.load_maps({"1": sorted(Path(folder).iterdir())})


def load_pair(template):
    halves = [nib.load(template.format(hemi=hemi)).get_fdata() for hemi in HEMISPHERES]
    return np.concatenate(halves)[:, 0, 0]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory, desikan):
    """The score follows the thickness of a patch in the middle of one parcel."""
    root = tmp_path_factory.mktemp("fsaverage5")
    rng = np.random.default_rng(0)
    sphere = fsaverage(SIZE).left.sphere
    inside = desikan.parcels_on(whole_meshes(SIZE, SIZE))[:SIZE] == desikan.parcels.get_loc(PLANTED)
    patch = np.zeros((2, SIZE), bool)
    patch[0] = np.linalg.norm(sphere - sphere[inside].mean(axis=0), axis=1) < 18
    nearest = KDTree(sphere[:642]).query(sphere)[1]
    scores = rng.standard_normal(60)
    for subject, score in enumerate(scores):
        noise = rng.standard_normal((2, 642))[:, nearest] + rng.standard_normal((2, SIZE))
        save_pair(root / f"s{subject}", (2.5 + 0.1 * noise + 0.3 * score * patch) * cortex())
    scores += 0.3 * rng.standard_normal(60)
    maps = nms.load_maps(f"{root}/{{subject}}/{{hemi}}.thickness.mgh")
    return maps, patch.ravel(), pd.Series(scores, [f"s{n}" for n in range(60)])


def test_a_planted_patch_is_found_in_its_parcel(cohort, desikan):
    maps, patch, scores = cohort
    X = nms.parcellate(maps, desikan)
    model = nms.MultiscaleRegressor(hierarchy=desikan.hierarchy, random_state=0)
    model.fit(X, scores[X.index])
    assert model.findings()["region"].tolist() == [PLANTED]
    values = {"total": model.coef_, "ones": np.ones(68)}
    for path in result_paths(Path("coefficients"), "surface", space_of(maps)):
        nms.save_parcel_maps(values, desikan, path, like=maps)
    frames = load_pair("{hemi}.coefficients.mgh")
    np.testing.assert_array_equal(frames.T, nib.load("coefficients.dscalar.nii").get_fdata())
    assert np.median(frames[patch, 0]) == frames[:, 0].max()
    assert not frames[~cortex().ravel()].any()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_planted_patch_is_found_by_the_voronoi_model(cohort):
    maps, patch, scores = cohort
    X, layout = nms.tensorize(maps)
    assert X.shape == (60, cortex().sum())
    assert X.min(axis=None) > 0
    layout = layout.subset(layout.space.axis.vertex < 642)  # They cover the sphere evenly.
    model = nms.VoronoiRegressor(coords=layout.coords, n_chains=2, n_draws=100, random_state=0)
    model.fit(X[layout.points], scores[X.index])
    layout.save_maps(model.coef_, "{hemi}.coef.mgz")
    coef = load_pair("{hemi}.coef.mgz")
    assert patch[coef.argmax()]
    assert coef[patch].mean() > 10 * abs(coef[~patch]).mean()


@pytest.mark.parametrize("name", ["surface", "flat"])
def test_a_model_of_points_takes_no_other_mesh(name):
    maps = save_pair("five", cortex())
    others = save_pair("other", np.ones((2, fs_lr_32k().size)))
    X, layout = nms.tensorize(maps, name)
    assert X.columns.intersection(nms.tensorize(others, name)[0].columns).empty
    with pytest.raises(nms.InputError, match="not on the fsaverage5 mesh"):
        nms.tensorize(others, layout)
    record = {"space": {"kind": "surface"}, "layout": _describe_layout(layout, None)}
    check_space(record, MapSource(NO_ATLAS, maps, "five"))
    with pytest.raises(
        nms.InputError, match="fitted on the fsaverage5 mesh, and other is on fs_LR"
    ):
        check_space(record, MapSource(NO_ATLAS, others, "other"))


def test_zeros_are_no_data_only_where_they_mark_the_medial_wall(desikan):
    thickness = cortex() * [[2.0], [3.0]]
    sphere = fsaverage(SIZE).left.sphere
    thickness[0, KDTree(sphere[~cortex()[0]]).query(sphere)[0] < 5] = 0
    with pytest.warns(nms.DataWarning, match="zero as no data"):
        means = nms.parcellate(save_pair("a", thickness), desikan).iloc[0]
    np.testing.assert_array_equal(means, np.where(desikan.hierarchy["hemisphere"] == "L", 2, 3))
    thresholded = thickness * (sphere[:, 2] > 0)
    assert np.isfinite(save_pair("b", thresholded).first.read().values).all()


def test_only_the_order_of_another_mesh_is_refused():
    rng = np.random.default_rng(0)
    space = whole_meshes(SIZE, SIZE)
    smooth = np.tile(np.sin(fsaverage(SIZE).left.sphere / 10).sum(axis=1), 2)
    noise = rng.standard_normal(2 * SIZE)
    for values in (smooth, smooth + noise, noise, smooth * (smooth > 2.8), np.exp(9 * noise)):
        refuse_other_mesh(values, space, "from-fsLR_space-fsaverage5.mgh")
    in_other_order = np.tile(np.sin(fs_lr_32k().left.sphere[:SIZE] / 10).sum(axis=1), 2)
    assert is_on_other_mesh(in_other_order + noise / 2, space)
    with pytest.raises(nms.InputError, match="another mesh"):
        refuse_other_mesh(noise, space, "thickness.fsaverage_LR.gii")


@pytest.mark.parametrize("name", ["desikan", "dkt", "destrieux", "schaefer100x7"])
def test_an_annotation_of_a_built_in_atlas_gets_its_hierarchy(name):
    builtin = nms.load_atlas(name)
    space = whole_meshes(SIZE, SIZE)
    parcels = builtin.parcels_on(space)
    for hemi, half in zip(HEMISPHERES, parcels.reshape(2, -1), strict=True):
        rows, labels = np.unique(half, return_inverse=True)
        names = builtin.parcels[rows[1:]].str.replace("^[LR]_", "", regex=True)
        names = ["unknown", *names.str.replace("_and_", "&")]
        colours = np.arange(1, len(names) + 1)[:, None] * [1, 1, 1, 0]
        nib.freesurfer.write_annot(f"{hemi}.a.annot", labels, colours, names)
    atlas = nms.load_atlas("{hemi}.a.annot")
    np.testing.assert_array_equal(atlas.hierarchy.iloc[:, :-1], builtin.hierarchy.iloc[:, :-1])
    np.testing.assert_array_equal(atlas.parcels_on(space), parcels)


@pytest.mark.parametrize("path", ["{hemi}.mgh", "{hemi}.func.gii"])
def test_a_pair_of_files_gives_back_the_values_of_the_parcels(desikan, path):
    values = np.arange(68.0) + 1
    nms.save_parcel_maps(values, desikan, f"1/{path}", like=save_pair("like", cortex()))
    found = nms.parcellate(nms.load_maps(f"{{subject}}/{path}"), desikan)
    np.testing.assert_array_equal(found.iloc[0], values)


@pytest.mark.parametrize("ending", ["dscalar.nii", "nii.gz"])
def test_a_joined_atlas_writes_the_subcortex_to_its_voxels(ending):
    atlas = nms.load_atlas("schaefer100+aseg")
    nms.save_parcel_maps({"Left-Amygdala": 2.0}, atlas, f"a.{ending}")
    values, space = read_map(open_images([Path(f"a.{ending}")]))
    found = column_coordinates(space, np.flatnonzero(values == 2), fs_lr_32k(), "midthickness")
    standard = subcortical_voxels().axis
    voxels = standard.voxel[standard.name == "CIFTI_STRUCTURE_AMYGDALA_LEFT"]
    expected = nib.affines.apply_affine(standard.affine, voxels)
    assert sorted(found.tolist()) == sorted(expected.tolist())
