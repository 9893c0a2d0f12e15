"""Figures, findings and the report's data for atlases that have a subcortex."""

import base64
import gzip
import json

import numpy as np
import pandas as pd
import pytest
from builders import save_dlabel
from nibabel.affines import apply_affine
from pictures import images, insets

import neuromultiscale as nms
from neuromultiscale.features.region_values import region_values
from neuromultiscale.plotting.descriptions import list_findings
from neuromultiscale.plotting.views import atlas_views, is_drawable, mesh_of
from neuromultiscale.spaces.standard import fs_lr_32k
from neuromultiscale.spaces.subcortex import subcortical_voxels
from neuromultiscale.study.report.credits import figure_credits
from neuromultiscale.study.report.embedding import compress
from neuromultiscale.study.report.viewer import viewer_data


def bars(figure):
    return [(axes.get_title("left"), axes.get_ylim()[1]) for axes in insets(figure)]


def is_red(figure):
    return [
        bool((image[..., 0].astype(int) - image[..., 2] > 80).any()) for image in images(figure)
    ]


@pytest.fixture(scope="module")
def joined():
    return nms.load_atlas("desikan+aseg")


@pytest.fixture(scope="module")
def model(joined):
    """Simulated thickness in mm, and volume in cubic mm."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((100, len(joined.parcels))), columns=joined.parcels)
    y = 2 * (X["Left-Amygdala"] + X["R_cuneus"]) + rng.standard_normal(100)
    X *= np.where(X.columns.isin(joined.parts[1].parcels), 400, 0.15)
    return nms.MultiscaleRegressor(joined.hierarchy, random_state=0).fit(X, y)


def test_the_subcortex_has_its_own_scale_only_if_one_would_hide_a_part(joined):
    apart = nms.plot_regions({"R_cuneus": 2.5, "Left-Amygdala": 1500}, joined)
    assert bars(apart) == [("Cortex", 2.5), ("Subcortex", 1500)]
    assert is_red(apart)[2:] == [False, True, True, False, True, False]
    assert bars(nms.plot_regions({"R_cuneus": 2.5, "Left-Amygdala": 1}, joined)) == [("", 2.5)]
    alone = nms.plot_regions({"Left-Amygdala": 0.01}, joined, surface="flat")
    assert bars(alone) == [("", 0.01)]
    assert is_red(alone) == [False, False, True, False, True, False]


def test_effects_in_different_units_both_show(model, joined):
    levels = nms.plot_levels(model, joined)
    assert is_red(levels)[-5]
    assert is_red(levels)[-4:] == [True, False, True, False]
    assert bars(levels)[-1] == ("Subcortex", pytest.approx(2 / 400, rel=0.2))
    panel = nms.plot_intervals(model).axes[-1]
    assert panel.get_title("left") == "parcel, subcortex"
    assert panel.get_xlim()[1] < 0.01
    assert is_red(nms.plot_findings(model, joined))[-5:] == [True, True, False, True, False]


def test_the_viewer_has_the_subcortex_in_under_a_megabyte(model, joined):
    data = json.loads(gzip.decompress(base64.b64decode(viewer_data(model, joined))))
    (brain,) = data["brains"]
    meshes = [data["meshes"][surface["mesh"]] for surface in brain]
    assert [mesh["viewer"] for mesh in meshes] == [-1, 1, -1, 1]
    assert len(compress(json.dumps([meshes[2:], brain[2:]]).encode())) < 1e6
    total = data["facets"][0]["layers"][-1]
    assert [high for _, high in total["limits"]] == pytest.approx([2 / 0.15, 2 / 400], rel=0.2)


def test_a_buried_parcel_is_counted_and_sliced(tmp_path):
    axis = subcortical_voxels().axis
    distances = np.linalg.norm(apply_affine(axis.affine, axis.voxel) - [-12, -19, 7], axis=1)
    keys = (axis.name == "CIFTI_STRUCTURE_THALAMUS_LEFT") * (1 + (distances < 4))
    cortex = fs_lr_32k().cortex().axis  # It is stored, but has no labels.
    keys = np.append(np.zeros(len(cortex)), keys)
    path = save_dlabel(tmp_path / "mine.dlabel.nii", keys, {1: "shell", 2: "core"}, cortex + axis)
    atlas = nms.load_atlas(path)
    (panels,), note, *_ = atlas_views(atlas)
    assert [len(panel.labels) for panel in panels] == [1, 0, 1, 0]
    _, slices = atlas_views(atlas, through=[atlas.parcels == "core"]).blocks
    assert any((panel.parcels == atlas.parcels.get_loc("core")).any() for panel in slices)
    assert "Not shown: 1 subcortical parcel," in note
    assert is_drawable(atlas)
    assert mesh_of(atlas) is None
    assert any(is_red(nms.plot_regions({"core": 1, "shell": 0}, atlas, surface="slices")))


def test_parcel_values_stay_so_under_the_name_of_a_level_that_repeats_some_parcels():
    atlas = nms.load_atlas("tian4")
    by_parcel = pd.Series(np.arange(54.0), atlas.parcels)
    values = region_values({"scale3": by_parcel}, atlas)["scale3"].values
    np.testing.assert_array_equal(values, by_parcel)


class OneFinding:
    def __init__(self, hierarchy, level, region):
        self.hierarchy_ = hierarchy
        self.row = {"finding": 1, "level": level, "region": region, "bilateral": False}

    def findings(self):
        numbers = dict.fromkeys(["sign", "share", "probability", "effect", "lower", "upper"], 1)
        return pd.DataFrame([self.row | numbers | {"net_sign": ""}])


@pytest.mark.parametrize(
    ("name", "level", "region", "words"),
    [
        ("desikan+aseg", "hemisphere", "L", "hemisphere, left"),
        ("desikan+aseg", "hemisphere", "L_Subcortex", "hemisphere level, left"),
        ("desikan+aseg", "hemisphere", "Brainstem", "hemisphere level"),
        ("desikan+aseg", "lobe", "R_BasalGanglia", "lobe level, right"),
        ("aseg", "parcel", "Left-Amygdala", "parcel, left"),
        ("tian4", "parcel", "HIP-head-l-rh", "parcel, right"),
        ("schaefer100", "network", "LH_VisCent", "network, left"),
    ],
)
def test_findings_name_their_level_and_side(name, level, region, words):
    model = OneFinding(nms.load_atlas(name).hierarchy, level, region)
    assert list_findings(model)[0][0].place == f"{region} ({words})"


@pytest.mark.parametrize(
    ("name", "credited"),
    [
        ("desikan+aseg", {"Desikan", "ENIGMA", "FreeSurfer", "Fischl", "WU-Minn"}),
        ("tian1", {"Tian", "FreeSurfer", "Fischl"}),
        ("schaefer100", {"Schaefer", "WU-Minn"}),
    ],
)
def test_what_is_drawn_is_credited(name, credited):
    text = " ".join(figure_credits(nms.load_atlas(name)))
    sources = ["Desikan", "ENIGMA", "FreeSurfer", "Fischl", "WU-Minn", "Tian", "Schaefer"]
    assert {source for source in sources if source in text} == credited
