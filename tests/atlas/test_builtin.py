"""The built-in atlases have their sources' names, on the right sides and in the right places."""

import tarfile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import neuromultiscale as nms
from neuromultiscale.atlas.builtin import BUILTIN
from neuromultiscale.features.locations import locate_regions
from neuromultiscale.hierarchy import named_side
from neuromultiscale.io.cifti import open_cifti
from neuromultiscale.models.multiscale.candidates import twin_pairs
from neuromultiscale.spaces.fsaverage import fsaverage
from neuromultiscale.spaces.grayordinates import whole_meshes
from neuromultiscale.spaces.standard import column_coordinates, fs_lr_32k
from neuromultiscale.spaces.subcortex import subcortical_voxels

BUNDLED_ATLASES = [name for name in BUILTIN if name != "gordon333"]
# These are textbook positions in MNI space, in mm.
LANDMARKS = [
    ("desikan", "L_precentral", (-42, -8, 44)),
    ("desikan", "R_fusiform", (36, -45, -20)),
    ("dkt", "R_pericalcarine", (12, -80, 6)),
    ("destrieux", "L_G_temp_sup-G_T_transv", (-48, -20, 8)),
    ("glasser360", "L_44_ROI", (-53, 15, 14)),
    ("schaefer100", "17Networks_LH_SomMotB_Aud_1", (-54, -22, 8)),
    ("schaefer100x7", "7Networks_RH_Default_pCunPCC_2", (6, -52, 30)),
    ("aseg", "Left-Amygdala", (-23, -5, -19)),
    ("aseg", "Right-Putamen", (26, 2, 0)),
    ("aseg", "Brain-Stem", (0, -30, -33)),
    ("tian1", "CAU-lh", (-13, 10, 11)),
    ("tian4", "HIP-tail-rh", (22, -37, -1)),
    ("desikan+tian2", "aHIP-lh", (-26, -14, -21)),
    ("schaefer200+aseg", "Right-Thalamus", (11, -19, 7)),
]


def centres(atlas, space, mesh):
    parcels = atlas.parcels_on(space)
    columns = np.flatnonzero(parcels >= 0)
    points = column_coordinates(space, columns, mesh, "midthickness")
    return pd.DataFrame(points).groupby(atlas.parcels[parcels[columns]]).mean()


@pytest.mark.parametrize("name", BUNDLED_ATLASES)
def test_each_parcel_is_on_its_named_side_and_in_one_place_in_every_space(name):
    atlas = nms.load_atlas(name)
    on_surface = centres(atlas, atlas.labels().space, fs_lr_32k())
    assert len(on_surface) == len(atlas.parcels) - 2 * name.startswith("schaefer1000")
    signs = on_surface.index.map(named_side).map({"L": -1, "R": 1, "": 0})
    assert (on_surface[0] * signs > 0)[signs != 0].all()
    assert (signs != 0).sum() >= len(signs) - 1
    others = [fsaverage(10_242).cortex()] if atlas.has_standard_cortex else []
    others += [atlas.labels("volume").space] if "volume" in atlas.sources else []
    for space in others:
        shifts = centres(atlas, space, fsaverage(10_242)) - on_surface
        # Glasser's hippocampus lies mostly on FreeSurfer's medial wall.
        distances = (shifts**2).sum(axis=1).drop(["L_H_ROI", "R_H_ROI"], errors="ignore") ** 0.5
        assert distances.median() < 4
        assert distances.max() < 12


@pytest.mark.parametrize(("name", "parcel", "position"), LANDMARKS)
def test_a_value_in_one_parcel_is_written_and_listed_at_its_place(name, parcel, position, tmp_path):
    atlas = nms.load_atlas(name)
    listed = locate_regions(atlas).table.query("level == 'parcel'").set_index("region").loc[parcel]
    found = [listed[["x", "y", "z"]].to_numpy(float)]
    nms.save_parcel_maps({parcel: 7.0}, atlas, tmp_path / "a.dscalar.nii")
    cifti = open_cifti(tmp_path / "a.dscalar.nii")
    columns = np.flatnonzero(cifti.read(0) == 7)
    assert len(columns) == listed["size"]
    found.append(column_coordinates(cifti.space, columns, fs_lr_32k(), "midthickness").mean(axis=0))
    if "volume" in atlas.sources:
        nms.save_parcel_maps({parcel: 7.0}, atlas, tmp_path / "a.nii.gz")
        image = nib.load(tmp_path / "a.nii.gz")
        voxels = np.argwhere(np.squeeze(image.dataobj) == 7)
        found.append(nib.affines.apply_affine(image.affine, voxels.mean(axis=0)))
    assert np.linalg.norm(np.array(found) - position, axis=1).max() < 10


@pytest.mark.parametrize("name", ["desikan", "dkt", "destrieux", "aseg", "tian3", "tian4"])
def test_every_region_but_the_brainstem_has_its_twin(name):
    for _, regions in nms.load_atlas(name).hierarchy.items():
        paired = regions[~regions.str.startswith("Brain")].unique().tolist()
        assert 2 * len(twin_pairs(paired)) == len(paired)


def test_no_lobe_is_misnamed_at_the_central_sulcus(glasser):
    lobes = {name: nms.load_atlas(name).hierarchy["lobe"] for name in ("desikan", "destrieux")}
    assert lobes["desikan"][["L_precentral", "L_postcentral"]].tolist() == [
        "L_Frontal",
        "L_Parietal",
    ]
    assert lobes["destrieux"]["R_S_central"] == "R_Central"
    assert set(glasser.hierarchy.loc[["L_4_ROI", "L_3b_ROI", "L_5m_ROI"], "lobe"]) == {
        "L_Sensorimotor"
    }


def test_tians_scales_nest_in_the_hierarchy():
    finest = nms.load_atlas("tian4")
    voxels = subcortical_voxels()
    rows = finest.parcels_on(voxels)
    for scale in (1, 2, 3):
        coarser = nms.load_atlas(f"tian{scale}")
        published = coarser.parcels[coarser.parcels_on(voxels)[rows >= 0]]
        assert (finest.hierarchy[f"scale{scale}"].iloc[rows[rows >= 0]] == published).mean() > 0.99


@pytest.mark.parametrize("name", ["glasser360+aseg", "aseg + Glasser360", "desikan+tian4"])
def test_no_region_of_a_joined_atlas_holds_both_cortex_and_subcortex(name):
    atlas = nms.load_atlas(name)
    cortex, subcortex = atlas.parts
    assert atlas.parcels.tolist() == [*cortex.parcels, *subcortex.parcels]
    is_cortical = pd.Series(atlas.parcels.isin(cortex.parcels), atlas.parcels)
    for _, regions in atlas.hierarchy.items():
        assert is_cortical.groupby(regions).nunique().max() == 1


@pytest.mark.parametrize("name", ["aseg+tian1", "desikan+dkt", "desikan+aseg+tian1"])
def test_other_joins_are_refused(name):
    with pytest.raises(nms.InputError, match="Join one cortical atlas"):
        nms.load_atlas(name)


def test_the_subcortical_voxels_are_those_of_hcp(data):
    axis = open_cifti(data / "formats/Gordon333.32k_fs_LR.dlabel.nii").space.axis
    assert (axis.voxel[axis.volume_mask] == subcortical_voxels().axis.voxel).all()
    assert (axis.name[axis.volume_mask] == subcortical_voxels().axis.name).all()


def test_labels_on_fsaverage_are_the_published_ones(data, tmp_path):
    stems = {"desikan": "aparc", "dkt": "aparc.DKTatlas", "destrieux": "aparc-a2009s_mics"}
    stems |= {"schaefer400": "Schaefer2018_400Parcels_17Networks_order"}
    stems |= {"schaefer1000x7": "Schaefer2018_1000Parcels_7Networks_order"}
    with tarfile.open(data / "atlas_sources/sources.tar.xz") as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if name.endswith(".annot") and name[3:-6] in stems.values():
                (tmp_path / name).write_bytes(archive.extractfile(member).read())
    for name, stem in stems.items():
        atlas = nms.load_atlas(name)
        for index, (side, prefix) in enumerate([("L", "lh"), ("R", "rh")]):
            keys, _, names = nib.freesurfer.read_annot(tmp_path / f"{prefix}.{stem}.annot")
            rows = atlas.parcels_on(whole_meshes(len(keys), len(keys))).reshape(2, -1)[index]
            assert (rows >= 0).mean() > 0.88
            ours = atlas.parcels[rows[rows >= 0]].str.removeprefix(f"{side}_")
            assert (ours == np.char.decode(names)[keys[rows >= 0]]).all()
