"""Builds the subcortical atlases: FreeSurfer's structures as CIFTI has them, and Tian's."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from sources import Sources, write_arrays, write_hierarchy

from neuromultiscale.io.cifti import open_cifti
from neuromultiscale.spaces.subcortex import STRUCTURES

# Each structure lies in a system, and that in a part of the brain.
_SYSTEMS = {
    "Thalamus": ("Subcortex", "Diencephalon"),
    "VentralDC": ("Subcortex", "Diencephalon"),
    "Caudate": ("Subcortex", "BasalGanglia"),
    "Putamen": ("Subcortex", "BasalGanglia"),
    "Pallidum": ("Subcortex", "BasalGanglia"),
    "Accumbens-area": ("Subcortex", "BasalGanglia"),
    "Hippocampus": ("Subcortex", "HippocampusAmygdala"),
    "Amygdala": ("Subcortex", "HippocampusAmygdala"),
    "Cerebellum-Cortex": ("Cerebellum", "Cerebellum"),
}
_N_SCALES = 4


def build_aseg(sources: Sources, out: Path) -> None:
    """The labels keep FreeSurfer's numbers, and the table follows them."""
    image = nib.load(sources["hcp/Atlas_ROIs.2.nii.gz"])
    rows = []
    for key in sorted(STRUCTURES):
        name = STRUCTURES[key].freesurfer
        side, _, structure = name.partition("-")
        regions = [f"{side[0]}_{region}" for region in _SYSTEMS.get(structure, ())]
        rows.append((*(regions or ["Brainstem"] * 2), name))
    keys = np.asarray(image.dataobj, "u1")
    write_arrays(out / "aseg.npz", {"volume": keys, "affine": image.affine})
    hierarchy = pd.DataFrame(rows, columns=["hemisphere", "system", "parcel"])
    write_hierarchy(hierarchy, out / "aseg.tsv")


def _parents(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Return the coarser parcel, counted from 0, that holds nearly all of each finer one."""
    overlap = pd.crosstab(fine[fine > 0], coarse[fine > 0], normalize="index")
    assert overlap.max(axis=1).min() > 0.9
    return overlap.idxmax(axis=1).to_numpy(int) - 1


def build_tian(sources: Sources, out: Path) -> None:
    names = {}
    volumes = {}
    for scale in range(1, _N_SCALES + 1):
        stem = f"tian/Tian_Subcortex_S{scale}_3T"
        names[scale] = np.array(sources[f"{stem}_label.txt"].read_text().split())
        image = nib.load(sources[f"{stem}_1mm.nii.gz"])
        volumes[scale] = np.asarray(image.dataobj, "u1")
        cifti = open_cifti(sources[f"{stem}_32k.dscalar.nii"])
        columns = cifti.space.voxel_columns
        in_cifti = np.zeros(cifti.space.axis.volume_shape, "u1")
        in_cifti[*cifti.space.axis.voxel[columns].T] = cifti.read(0)[columns]
        arrays = {"volume": volumes[scale], "affine": image.affine, "grayordinates": in_cifti}
        write_arrays(out / f"tian{scale}.npz", arrays)

        levels = {"hemisphere": [f"{name[-2].upper()}_Subcortex" for name in names[scale]]}
        for coarser in range(1, scale):
            levels[f"scale{coarser}"] = names[coarser][_parents(volumes[scale], volumes[coarser])]
        write_hierarchy(pd.DataFrame(levels | {"parcel": names[scale]}), out / f"tian{scale}.tsv")
