"""Parcel names as other tools spell them, and the atlas and the measure that they tell."""

import re
from functools import cache
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neuromultiscale as nms
from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.builtin import BUILTIN
from neuromultiscale.atlas.naming import match_columns, match_parcels
from neuromultiscale.atlas.recognition import refuse_other_aparc
from neuromultiscale.atlas.spelling import parcel_key
from neuromultiscale.features.nodes import parcels_of_nodes
from neuromultiscale.features.region_values import region_values
from neuromultiscale.spaces.subcortex import STRUCTURES

pytestmark = pytest.mark.filterwarnings("ignore::neuromultiscale.DataWarning")

load = cache(nms.load_atlas)
SCHAEFER = [name for name in BUILTIN if name.startswith("schaefer")]
SIDES = [("L", "R"), ("lh", "rh"), ("Left", "Right"), ("left", "right"), ("ctx-lh", "ctx-rh")]


def parcels(name):
    return load(name).parcels.tolist()


def listed(*names):
    return Atlas("listed", pd.DataFrame({"parcel": names}, names))


def measured(name, measure):
    return [f"{parcel}_{measure}" for parcel in parcels(name)]


def test_no_two_parcels_of_an_atlas_or_of_a_join_share_a_key():
    """The one pair that differs only in letter case is told apart by that."""
    owners = {}
    for name in BUILTIN:
        family = re.sub(r"\d+00|(?<=tian)\d", "", name.replace("dkt", "desikan"))
        for parcel in parcels(name):
            owners.setdefault(parcel_key(parcel), set()).add((family, parcel))
    assert {key for key, found in owners.items() if len(found) > 1} == {"l:pgp", "r:pgp"}
    names = {"Left_PGp": "L_PGp_ROI", "Left_pGP": "pGP-lh"}
    assert match_parcels([*names, "rh_pgp"], load("glasser360+tian2"), "it") == names


@settings(max_examples=20)
@given(
    name=st.sampled_from(
        ["gordon333", "glasser360", "desikan", "destrieux+aseg", "schaefer100x7+tian4"]
    ),
    sides=st.sampled_from(SIDES),
    mark=st.sampled_from("_-. "),
    case=st.sampled_from([str, str.lower, str.upper]),
    suffix=st.sampled_from(["", "_thickness", ".thickavg", "_myelin", "_mean_FA"]),
)
def test_spellings_round_trip(name, sides, mark, case, suffix):
    def respell(parcel):
        stem = re.sub(r"^(\d+Networks_[LR]H|[LR]|Left|Right)[_-]|-[lr]h$|_ROI$", "", parcel)
        side = dict(zip("LR", sides, strict=True)).get(load(name).sides[parcel], "")
        words = re.split(r"[_-]", f"{side}_{stem}".strip("_").replace("_and_", "&"))
        return case(mark.join(words) + suffix)

    spelled = {respell(parcel): parcel for parcel in parcels(name)}
    assert len(spelled) == len(parcels(name))
    assert match_parcels(spelled, load(name), "it") == spelled


@pytest.mark.parametrize(
    ("atlas", "name", "parcel"),
    [
        ("destrieux", "lh_G.S_cingul.Ant_thickness", "L_G_and_S_cingul-Ant"),
        ("destrieux", "ctx_rh_Lat_Fis-post", "R_Lat_Fis-post"),
        ("desikan", "FS_L_Cuneus_Thck", "L_cuneus"),
        ("desikan", "thickness_rh_lingual", "R_lingual"),
        ("glasser360", "lh_L_7PL_ROI_thickness", "L_7PL_ROI"),
        ("glasser360", "Right_RI", "R_RI_ROI"),
        ("glasser360", "V1_R", "R_V1_ROI"),
        ("aseg", "Left-Thalamus-Proper", "Left-Thalamus"),
        ("aseg", "Raccumb", "Right-Accumbens-area"),
        ("aseg", "Left-Accumbens-area_volume", "Left-Accumbens-area"),
        ("aseg", "CIFTI_STRUCTURE_PUTAMEN_LEFT", "Left-Putamen"),
        ("tian3", "HIP.head.l.rh", "HIP-head-l-rh"),
        *(("aseg", structure.cifti, structure.freesurfer) for structure in STRUCTURES.values()),
    ],
)
def test_the_usual_tools_spellings(atlas, name, parcel):
    assert match_parcels([name], load(atlas), "it") == {name: parcel}


@pytest.mark.parametrize(
    ("atlas", "name"),
    [
        ("aseg", "Left-Cerebellum-White-Matter"),
        ("aseg", "Left-Hippocampus-head"),
        ("aseg", "PUT-lh"),
        ("aseg", "Hippocampus"),
        ("desikan", "wm-lh-cuneus"),
        ("desikan", "Lingual"),
        ("desikan", "lh_rh_cuneus"),
        ("glasser360", "L_ROI_1"),
        ("glasser360", "L_4_4"),
        ("glasser360", "RV1"),
        ("glasser360", "pGP-rh"),
        ("tian2", "R_PGp_ROI"),
        ("schaefer100x7", "17Networks_LH_Limbic_OFC_1"),
        ("schaefer100", "17networks_LH_DefaultA_PFCm_1"),
    ],
)
def test_names_of_other_things_match_nothing(atlas, name):
    with pytest.raises(nms.InputError, match="names no parcel"):
        match_parcels([name], load(atlas), "it")


def test_parcels_that_differ_only_in_case_or_punctuation_stay_apart():
    atlas = listed("L_7PL", "L_7Pl", "L_1_12", "L_11_2", "3rd-Ventricle")
    names = ["Left_7Pl", "Left_7PL", "left_7pl", "lh.11.2", "X3rd_Ventricle"]
    found = match_parcels(names, atlas, "it")
    assert [found.get(name) for name in names] == [
        *("L_7Pl", "L_7PL", None, "L_11_2", "3rd-Ventricle")
    ]
    with pytest.raises(nms.InputError, match="names no parcel"):
        match_parcels(["Left-Cerebellum-White-Matter"], listed("Left-Cerebellum-Cortex"), "it")
    with pytest.raises(nms.InputError, match=r"Left-Thalamus more than once.*Lthal"):
        match_parcels(["Left-Thalamus-Proper", "Lthal"], load("aseg"), "it")


@pytest.mark.parametrize("name", [*BUILTIN, "gordon333+aseg", "schaefer200+tian2"])
def test_each_atlas_is_told_from_the_others(name):
    names = [re.sub(r"^\d+Networks_", "", parcel) for parcel in parcels(name)]
    assert nms.find_atlas(["subject", "age", *names]).name == name


def test_schaefer_is_refused_at_every_other_resolution():
    for ours, theirs in pairwise(SCHAEFER):
        for table, atlas in [(ours, theirs), (theirs, ours)]:
            names = [f"{parcel.partition('_')[2]}_thickness" for parcel in parcels(table)]
            with pytest.raises(nms.InputError, match=r"another resolution|names no parcel"):
                match_parcels(names, load(atlas), "it")


def test_the_cortex_of_a_4s_atlas_is_schaefers():
    cortex = [parcel.removeprefix("7Networks_") for parcel in parcels("schaefer100x7")]
    others = ["LH-Pu", "RH-Pu", "LH_Hippocampus", "RH_Amygdala", "Cerebellar_Region1"]
    assert nms.find_atlas(cortex + others).name == "schaefer100x7"


def test_kongs_names_are_refused_by_name():
    kong = [f"17networks_LH_{name}_1" for name in ["DefaultA_PFCm", "Language_IFG", "SomMotA"]]
    with pytest.raises(nms.InputError, match="Kong's names"):
        nms.find_atlas(kong)
    with pytest.raises(nms.InputError, match="Kong's names"):
        match_parcels(kong, load("schaefer100"), "it")


def test_an_atlas_that_shares_some_names_is_not_taken_for_a_built_in_one():
    shared = ["Hippocampus", "Amygdala", "Caudate", "Putamen", "Pallidum", "Thalamus", "Cuneus"]
    own = [f"Frontal_{number}" for number in range(20)]
    with pytest.raises(nms.InputError, match=r"no built-in atlas.*Cuneus_L.*--hierarchy"):
        nms.find_atlas([f"{name}_{side}" for name in shared + own for side in "LR"])
    with pytest.raises(nms.InputError, match="could be those of: desikan, dkt"):
        nms.find_atlas(parcels("dkt")[1:])
    assert nms.find_atlas(["L_Default_1", "R_Default_1"]).name == "gordon333"


def test_measures_are_never_mixed():
    names = [*measured("desikan", "thickavg"), *measured("desikan", "gmvol")]
    names += [*parcels("aseg"), "ICV", "LLatVent"]
    with pytest.raises(nms.InputError, match=r"thickness, volume of desikan.*aseg.*--map"):
        nms.find_atlas(names)
    with pytest.warns(nms.DataWarning, match=r"--atlas aseg.*--atlas desikan\+aseg"):
        assert nms.find_atlas(names, measure="Thickness").name == "desikan"
    assert nms.find_atlas(names, measure="vol").name == "desikan+aseg"
    columns = match_columns(names, load("desikan+aseg"), "it", "thickness")
    assert list(columns.parcels) == [*measured("desikan", "thickavg"), *parcels("aseg")]
    assert columns.measures == ["thickness", "volume"]

    halves = measured("desikan", "thickness")[:34] + measured("desikan", "area")[34:]
    with pytest.raises(nms.InputError, match="never mixed"):
        match_parcels(halves, load("desikan"), "it")
    together = load("desikan+aseg").hierarchy[["parcel"]].assign(brain="all")[["brain", "parcel"]]
    with pytest.raises(nms.InputError, match="would sum thickness with volume in all"):
        match_columns(names, nms.load_atlas("desikan+aseg", together), "it", "thickness")


def test_a_header_names_only_the_measure_of_its_own_columns():
    def measures(names, atlas):
        return match_columns(names, atlas, "it").measures

    assert measures(["Measure:mean", *parcels("aseg"), "eTIV", "LLatVent"], load("aseg")) == [
        "mean"
    ]
    assert measures([*parcels("aseg"), "eTIV"], load("aseg")) == [""]
    pasted = ["lh.aparc.thickness", "lh_a_thickness", "lh_a_area", "Left-Putamen"]
    assert measures(pasted, listed("lh_a_area")) == ["area"]
    assert measures(pasted, listed("Left-Putamen")) == [""]
    assert measures(["lh.aparc.thickness", "lh_a"], listed("L_a")) == ["thickness"]


def test_values_hierarchies_and_nodes_take_the_same_spellings():
    atlas = load("desikan")
    names = [f"{parcel[0].lower()}h{parcel[1:]}_thickness" for parcel in parcels("desikan")]
    (drawn,) = region_values(pd.Series(range(68), names)[::-1], atlas).values()
    assert drawn.values.tolist() == list(range(68))
    assert parcels_of_nodes(names[::-1], atlas).tolist() == parcels("desikan")[::-1]
    levels = pd.DataFrame({"side": ["R", "L"], "parcel": [names[40], names[3]]})
    assert nms.load_atlas("desikan", levels).parcels.tolist() == ["L_cuneus", atlas.parcels[40]]


def test_a_map_named_for_a_level_that_repeats_a_parcel_keeps_every_parcel():
    values = pd.DataFrame({"system": range(19)}, parcels("aseg"))
    assert region_values(values, load("aseg"))["system"].values.tolist() == list(range(19))


def test_the_numbers_of_a_smaller_atlas_are_not_gordons():
    names = [f"Parcel_{number}" for number in range(1, 334)]
    assert len(match_parcels(names[20:], load("gordon333"), "it")) == 313
    with pytest.raises(nms.InputError, match="lacks 33 parcels"):
        match_parcels(names[:300], load("gordon333"), "it")


@pytest.mark.parametrize("names", [parcels("dkt")[1:], parcels("desikan")])
def test_freesurfers_first_column_tells_dkt(names):
    """The table may lack a parcel, or have empty columns for those of Desikan's that DKT lacks."""
    names = ["lh.aparc.DKTatlas.thickness", *names]
    assert nms.find_atlas(names).name == "dkt"
    refuse_other_aparc(names, load("dkt"), "it")
    with pytest.raises(nms.InputError, match="has the parcels of dkt"):
        refuse_other_aparc(names, load("desikan"), "it")
