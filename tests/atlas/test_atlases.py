import numpy as np
import pandas as pd
import pytest
from builders import save_dlabel, save_gifti, save_volume, tiny_atlas

import neuromultiscale as nms
from neuromultiscale.spaces.standard import BUNDLED, fs_lr_32k, hemisphere


def centroids(atlas):
    points = np.vstack([hemisphere(side).midthickness[hemisphere(side).cortex] for side in "LR"])
    means = (
        pd.DataFrame(points, columns=list("xyz"))
        .groupby(atlas.parcels_on(fs_lr_32k().cortex()))
        .mean()
    )
    return means.drop(-1, errors="ignore").set_axis(atlas.parcels)


def test_glasser_regions_are_where_their_names_say(glasser):
    assert glasser.hierarchy.nunique().tolist() == [2, 12, 44, 360]
    assert glasser.hierarchy.loc["L_V1_ROI"].tolist() == [
        "L",
        "L_Occipital",
        "L_PrimaryVisual",
        "L_V1_ROI",
    ]
    places = centroids(glasser)
    assert ((places["x"] < 0) == (glasser.hierarchy["hemisphere"] == "L")).all()
    lobes = places.groupby(glasser.hierarchy["lobe"].str[2:]).mean()
    assert lobes["y"].sort_values().index[[0, -1]].tolist() == ["Occipital", "Frontal"]
    assert lobes["z"].idxmin() == "Temporal"


def test_bundled_files_are_small():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 10e6


def test_gordon_hierarchy_needs_no_download():
    hierarchy = nms.load_atlas("Gordon333").hierarchy
    assert hierarchy.nunique().tolist() == [2, 26, 69, 333]
    assert hierarchy["hemisphere"].tolist() == ["L"] * 161 + ["R"] * 172
    assert "L_None" in set(hierarchy["lobe"])


def test_gordon_names_and_places_agree_with_its_sources(gordon, data):
    names = pd.read_csv(data / "gordon333/atlas-Gordon_dseg.tsv", sep="\t")["name"]
    assert gordon.parcels.tolist() == names.tolist()
    with pytest.warns(nms.DataWarning, match="19 labels.*L_Amygdala"):
        renumbered = nms.load_atlas(
            data / "formats/Gordon333.32k_fs_LR.dlabel.nii", gordon.hierarchy
        )
    assert renumbered.parcels.tolist() != gordon.parcels.tolist()
    assert (centroids(renumbered) - centroids(gordon)).abs().max().max() < 1e-3


def test_schaefer_names_give_networks(data):
    atlas = nms.load_atlas(data / "formats/Schaefer2018_400Parcels_17Networks_order.dlabel.nii")
    assert atlas.hierarchy.nunique().to_dict() == {
        "hemisphere": 2,
        "network": 34,
        "subnetwork": 106,
        "parcel": 400,
    }
    assert atlas.hierarchy.iloc[0].tolist()[:3] == ["LH", "LH_VisCent", "LH_VisCent_ExStr"]


def test_names_stay_with_their_keys_and_an_empty_label_is_reported(tmp_path):
    names = {1: "a", 2: "b", 3: "empty", 4: "d", 5: "Medial_wall"}
    path = save_dlabel(tmp_path / "a.dlabel.nii", [2, 2, 2, 1, 5, 0] + [4] * 6, names)
    with pytest.warns(nms.DataWarning, match="1 label.*no vertices: empty"):
        atlas = nms.load_atlas(path)
    assert atlas.hierarchy.values.tolist() == [["L", "a"], ["L", "b"], ["R", "d"]]
    assert atlas.parcels_on(atlas.labels().space).tolist() == [1, 1, 1, 0, -1, -1] + [2] * 6


def test_gifti_pair_that_reuses_keys_and_names(tmp_path):
    for side in "LR":
        save_gifti(tmp_path / f"{side}.label.gii", [0, 1, 1, 2], names={0: "???", 1: "x", 2: "y"})
    atlas = nms.load_atlas(str(tmp_path / "{hemi}.label.gii"))
    assert atlas.parcels.tolist() == ["L_x", "L_y", "R_x", "R_y"]
    assert atlas.parcels_on(atlas.labels().space).tolist() == [-1, 0, 0, 1, -1, 2, 2, 3]


def test_volume_atlas_takes_names_from_beside_it_and_sides_from_its_affine(tmp_path):
    affine = np.diag([-2.0, 2, 2, 1])
    affine[0, 3] = 3
    path = save_volume(tmp_path / "a.nii.gz", np.c_[[1, 2, 2, 7]][..., None], affine)
    assert nms.load_atlas(path).hierarchy.values.tolist() == [["R", "1"], ["both", "2"], ["L", "7"]]
    (tmp_path / "a.tsv").write_text("index\tname\n7\tseven\n1\tone\n2\tNone\n")
    assert nms.load_atlas(path).parcels.tolist() == ["one", "None", "seven"]
    with pytest.raises(nms.InputError, match="fractions"):
        nms.load_atlas(save_volume(path, [[[0.5, 1]]]))


def with_hierarchy(tmp_path, text):
    (tmp_path / "levels.csv").write_text(text)
    return nms.load_atlas(tiny_atlas(tmp_path), tmp_path / "levels.csv")


@pytest.mark.parametrize(
    "text", ["net,name\nNone,d\nx,a\nNone,b\n", "Levels\n;net;name\n0;x;A\n1;None;B\n2;None;D\n"]
)
def test_users_hierarchy_is_matched_by_name(tmp_path, text):
    hierarchy = with_hierarchy(tmp_path, text).hierarchy
    assert hierarchy.to_dict("list") == {"net": ["x", "None", "None"], "name": ["a", "b", "d"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "side,net,name\nL,x,a\nL,y,b\nR,y,d\n",
            r"not nested: net 'y' lies in more than one side \(L, R\)",
        ),
        ("x,a\nx,b\ny,d\n", "has no header"),
        ("net,name\nx,a\nx,b\nx,zz\n", "lacks: zz"),
        ("name,net\na,x\nb,x\nd,y\n", "coarse to fine"),
        ("net,name\nx,a\n,b\ny,d\n", "Line 3.*empty cell"),
        ("net,name\nx,a\nX,b\ny,d\n", "differ only in letter case"),
    ],
)
def test_faulty_hierarchy_is_refused(tmp_path, text, message):
    with pytest.raises(nms.InputError, match=message):
        with_hierarchy(tmp_path, text)
