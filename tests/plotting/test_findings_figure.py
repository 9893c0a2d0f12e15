import pickle

import numpy as np
import pandas as pd
import pytest
from builders import save_volume, tiny_atlas
from matplotlib.image import AxesImage
from pictures import images, insets, texts, warmth
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.plotting.angles import CLOSED_VIEWS, USUAL_VIEWS, parse_views
from neuromultiscale.plotting.coarse_to_fine import plot_coarse_to_fine
from neuromultiscale.plotting.cortex import cortex_panels, vertex_parts, views_that_show
from neuromultiscale.spaces.standard import fs_lr_32k


def fitted(atlas, effects, copies=None):
    """Simulate a cohort in which each of `copies` is almost another parcel."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((100, len(atlas.parcels))), columns=atlas.parcels)
    for copy, parcel in (copies or {}).items():
        X[copy] = X[parcel] + 0.005 * rng.standard_normal(100)
    y = X[list(effects)] @ pd.Series(effects) + rng.standard_normal(100)
    return nms.MultiscaleRegressor(atlas.hierarchy, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def model(glasser):
    return fitted(glasser, {"L_PFm_ROI": 3, "R_TE1a_ROI": -2}, {"R_PGi_ROI": "L_PFm_ROI"})


def test_findings_are_named_and_a_rival_is_paler(glasser, model):
    figure = nms.plot_findings(model, glasser)
    drawn = images(figure)
    first = model.findings().iloc[0]
    leading, rival = (0, 3) if first["region"] == "L_PFm_ROI" else (3, 0)
    assert len(drawn) == 4
    assert drawn[leading][warmth(drawn[leading]) > 60][:, 1].max() < 40
    assert drawn[rival][warmth(drawn[rival]) > 30][:, 1].min() > 80
    assert [warmth(image).min() < -60 for image in drawn] == [False] * 3 + [True]
    assert {"2. R_TE1a_ROI\n(parcel)", "R_TE1a_ROI (parcel, right)"} <= set(texts(figure))
    (forest,) = insets(figure)
    assert list(forest.lines[0].get_xdata()) == [first["lower"], first["upper"]]
    assert list(forest.lines[1].get_xdata()) == [first["effect"]]
    assert f"{first['effect']:.2f} ({first['lower']:.2f} to {first['upper']:.2f})" in texts(figure)


def test_a_view_is_added_for_a_finding_under_the_brain(glasser):
    model = fitted(glasser, {"R_FFC_ROI": 3, "L_PFm_ROI": -1.5})
    figure = nms.plot_findings(model, glasser)
    assert "Ventral" in texts(figure)
    assert "Dorsal" not in texts(figure)
    ventral = warmth(images(figure)[2]) > 60
    assert np.argwhere(ventral)[:, 1].max() < ventral.shape[1] / 2  # From below, right is left.
    assert len(images(nms.plot_findings(model, glasser, views="lateral"))) == 2

    large = nms.plot_findings(model, glasser, threshold=2.2)
    assert "The threshold leaves out 1 finding." in texts(large)
    assert min(warmth(image).min() for image in images(large)) == 0


@pytest.mark.parametrize("name", ["glasser360", "gordon333", "destrieux"])
def test_the_views_show_every_parcel_that_they_were_chosen_for(name):
    atlas = nms.load_atlas(name)
    mesh = fs_lr_32k()
    parts = vertex_parts(atlas, mesh)
    every = parse_views(CLOSED_VIEWS)
    n_parcels = len(atlas.parcels)
    pixels = {
        view: np.bincount(panel.parcels[panel.parcels >= 0], minlength=n_parcels)
        for view, panel in zip(every, cortex_panels(parts, mesh, every), strict=True)
    }
    for parcel in range(n_parcels):
        views = views_that_show(mesh, parse_views(USUAL_VIEWS), [parts == parcel])
        most = max(counts[parcel] for counts in pixels.values())
        assert max(pixels[view][parcel] for view in views) >= most / 2, atlas.parcels[parcel]


def test_slices_pass_through_a_small_finding(tmp_path):
    labels = np.tile(np.arange(1, 37).reshape(6, 6, 1), 40)
    labels[0, 0, 39] = 37
    atlas = nms.load_atlas(save_volume(tmp_path / "labels.nii", labels))
    figure = nms.plot_findings(fitted(atlas, {atlas.parcels[-1]: 2}), atlas)
    assert warmth(images(figure)[-1]).max() > 60


def test_no_geometry_and_no_findings(tmp_path):
    X, y, _ = toy()
    figure = nms.plot_findings(nms.MultiscaleRegressor(HIERARCHY, random_state=0).fit(X, y))
    assert (len(insets(figure)), images(figure)) == (1, [])
    atlas = nms.load_atlas(tiny_atlas(tmp_path))
    figure = nms.plot_findings(fitted(atlas, {"b": 0}), atlas)
    assert "No findings. There is no clear sign" in " ".join(texts(figure))


def test_only_the_joint_posterior_has_findings():
    X, y, _ = toy()
    modular = nms.MultiscaleRegressor(HIERARCHY, inference="modular", random_state=0).fit(X, y)
    with pytest.raises(nms.InputError, match="Only the joint posterior"):
        nms.plot_findings(modular)
    with pytest.raises(nms.InputError, match="takes a fitted multiscale model"):
        nms.plot_findings(X)


def test_coarse_to_fine_adds_up_the_levels(tmp_path):
    atlas = nms.load_atlas(tiny_atlas(tmp_path))
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((80, 3)), columns=atlas.parcels)
    model = nms.MultiscaleRegressor(atlas.hierarchy, inference="modular", random_state=0)
    model.fit(X, X["a"] + np.random.default_rng(1).standard_normal(80))
    coarse, fine = images(plot_coarse_to_fine(model, atlas), AxesImage)[:2]
    np.testing.assert_allclose(coarse[0], model.level_coef_["hemisphere"])
    np.testing.assert_allclose(fine[0], model.coef_)


def test_findings_fit_in_tiny_axes_and_can_be_pickled(glasser, model):
    host = nms.journal_figure(30, 30).add_subplot()
    figure = pickle.loads(pickle.dumps(nms.plot_findings(model, glasser, ax=host)))
    figure.draw_without_rendering()
    (forest,) = insets(figure)
    assert figure.bbox.count_contains(forest.bbox.corners()) == 4


def test_no_drawn_finding_goes_unnamed_or_unseen_in_silence(glasser, model, monkeypatch):
    figure = nms.plot_findings(model, glasser, views="left medial")
    assert "These views do not show findings 1, 2." in texts(figure)
    table = model.findings().query("finding == 2")
    weak = [table.assign(finding=number, effect=-0.1) for number in range(1, 13)]
    monkeypatch.setattr(model, "findings", lambda: pd.concat([*weak, table.assign(finding=13)]))
    figure = nms.plot_findings(model, glasser, views="right lateral", threshold=1)
    assert "13. R_TE1a_ROI\n(parcel)" in texts(figure)


def test_labels_name_the_regions_of_the_models_own_hierarchy():
    atlas = nms.load_atlas("desikan")
    parcels = atlas.parcels[1:]
    groups = [f"group {number // 6}" for number in range(len(parcels))]
    hierarchy = pd.DataFrame({"group": groups, "parcel": parcels}, parcels)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((100, len(parcels))), columns=parcels)
    y = X.iloc[:, :6].sum(axis=1) + rng.standard_normal(100)
    model = nms.MultiscaleRegressor(hierarchy, random_state=0).fit(X, y)
    assert "group 0" in texts(nms.plot_levels(model, atlas, levels="group", labels=1))
    listed = ["group 2", atlas.parcels[0]]
    assert set(listed) <= set(texts(nms.plot_findings(model, atlas, labels=listed)))
