"""Tiny image files, written with nibabel alone."""

import nibabel as nib
import numpy as np
from nibabel import cifti2

INTENTS = {"dscalar": 3006, "dtseries": 3002, "dlabel": 3007, "pscalar": 3008}


def brain_models(left, right, mesh=6, order="LR"):
    """The listed vertices of each hemisphere."""
    parts = {
        "L": cifti2.BrainModelAxis.from_surface(np.array(left), mesh, "CortexLeft"),
        "R": cifti2.BrainModelAxis.from_surface(np.array(right), mesh, "CortexRight"),
    }
    return parts[order[0]] + parts[order[1]]


WHOLE = brain_models(range(6), range(6))


def save_cifti(path, values, axis=WHOLE, maps=None):
    values = np.atleast_2d(values).astype("f4")
    kind = path.name.split(".")[-2]
    if maps is None and kind == "dtseries":
        maps = cifti2.SeriesAxis(0, 1, len(values))
    elif maps is None or isinstance(maps, list):
        maps = cifti2.ScalarAxis(maps or [f"map {i}" for i in range(len(values))])
    image = cifti2.Cifti2Image(values, (maps, axis))
    image.nifti_header.set_intent(INTENTS[kind])
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def save_dlabel(path, keys, names, axis=WHOLE):
    table = {key: (name, (0, 0, 0, 1)) for key, name in ({0: "???"} | names).items()}
    return save_cifti(path, keys, axis, cifti2.LabelAxis(["labels"], [table]))


def save_gifti(path, values, structure=None, names=None):
    meta = nib.gifti.GiftiMetaData({"AnatomicalStructurePrimary": structure} if structure else {})
    values = np.asarray(values, "i4" if names else "f4")
    array = nib.gifti.GiftiDataArray(values, "label" if names else "none")
    image = nib.GiftiImage(meta=meta, darrays=[array])
    for key, name in (names or {}).items():
        label = nib.gifti.GiftiLabel(key)
        label.label = name
        image.labeltable.labels.append(label)
    image.to_filename(path)
    return path


def save_volume(path, values, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.eye(4) if affine is None else affine
    nib.Nifti1Image(np.asarray(values, "f4"), affine).to_filename(path)
    return path


def save_mgh(path, values, affine=None):
    """A vector is saved as the overlay of a hemisphere."""
    path.parent.mkdir(parents=True, exist_ok=True)
    values = np.asarray(values, "f4")
    values = values[:, None, None] if values.ndim == 1 else values
    nib.MGHImage(values, np.eye(4) if affine is None else affine).to_filename(path)
    return path


def tiny_atlas(folder):
    """Two parcels on the left, and one on the right. Vertex 5 of each side has none."""
    keys = [1, 1, 1, 2, 2, 0, 4, 4, 4, 4, 4, 0]
    return save_dlabel(folder / "tiny.dlabel.nii", keys, {1: "a", 2: "b", 4: "d"})
