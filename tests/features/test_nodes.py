"""Nodes meet an atlas by name, or in an order that the user states."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import save_dlabel

import neuromultiscale as nms
from neuromultiscale.features.nodes import name_in_order, parcels_of_nodes
from neuromultiscale.io.connectomes import Connectomes


def unnamed(n_nodes):
    return Connectomes(np.zeros((1, n_nodes, n_nodes)), pd.Index(["1"]), None, [])


def test_unnamed_nodes_are_refused_with_both_of_glassers_orders(glasser):
    remedy = "from R_V1_ROI .* --node-order labels.* from L_V1_ROI .* --node-order left-first"
    with pytest.raises(nms.InputError, match=remedy):
        parcels_of_nodes([str(number) for number in range(1, 361)], glasser)


@pytest.mark.parametrize(("order", "sides"), [("labels", "RL"), ("left-first", "LR")])
def test_a_stated_order_names_the_nodes(order, sides, glasser):
    with pytest.warns(nms.DataWarning, match=f"from {sides[0]}_V1_ROI"):
        named = name_in_order(unnamed(360), glasser, order)
    assert named.nodes[::180] == [f"{side}_V1_ROI" for side in sides]
    if order == "labels":
        assert named.nodes == [glasser.labels().names[key] for key in range(1, 361)]
    with pytest.raises(nms.InputError, match="have names"):
        name_in_order(named, glasser, order)


def test_left_first_does_not_guess_the_place_of_a_parcel_on_the_midline(tmp_path):
    path = save_dlabel(tmp_path / "a.dlabel.nii", [1, 1, 1, 2] * 3, {1: "a", 2: "b"})
    with pytest.raises(nms.InputError, match="neither hemisphere"):
        nms.load_atlas(path).parcels_in_order("left-first")


def test_the_command_refuses_before_it_fits(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_dlabel(Path("a.dlabel.nii"), [3] * 6 + [1, 2] * 3, {1: "a", 2: "b", 3: "c"})
    np.savez("all.npz", Y=np.ones((4, 3, 3)), subject=range(4))
    Path("people.csv").write_text("subject,age\n0,20\n1,30\n2,25\n3,41\n")
    command = "connectome all.npz --phenotypes people.csv --predictors age --out out"
    run = cli(*command.split(), "--atlas", "a.dlabel.nii")
    assert "from c to b with the whole left hemisphere first" in run.error
    assert "Give --atlas" in cli(*command.split(), "--node-order", "labels").error
