"""GIFTI files, each of which holds one hemisphere."""

from collections.abc import Mapping
from pathlib import Path

import nibabel as nib
import numpy as np

from neuromultiscale.errors import InputError
from neuromultiscale.io.reading import ImageFile, reading

_STATED_SIDES = {"CortexLeft": "L", "CortexRight": "R"}
_INTENTS = nib.nifti1.intent_codes


def open_gifti(path: Path) -> ImageFile:
    with reading(path, "a GIFTI file"):
        image = nib.GiftiImage.from_filename(path)
        intent = image.darrays[0].intent
        if intent in (_INTENTS["pointset"], _INTENTS["triangle"]):
            raise InputError(f"{path} is a mesh. Give a .func.gii, .shape.gii or .label.gii.")
        blocks = [array.data.reshape(len(array.data), -1) for array in image.darrays]
    if intent == _INTENTS["node index"] or len(set(map(len, blocks))) > 1:
        problem = f"{path} does not have a value for every vertex in each of its arrays."
        raise InputError(f"{problem} Save it with the whole mesh, and NaN where there is no data.")
    columns = np.hstack(blocks)
    names = [array.meta.get("Name", "") for array in image.darrays]
    if len(names) != columns.shape[1]:
        names = [""] * columns.shape[1]
    tags = (part.meta.get("AnatomicalStructurePrimary") for part in (image, *image.darrays))
    side = next((_STATED_SIDES[tag] for tag in tags if tag in _STATED_SIDES), "")
    # nibabel gives a label with an empty name no `label` at all.
    labels = {label.key: getattr(label, "label", None) or "" for label in image.labeltable.labels}

    def read(index: int) -> np.ndarray:
        return columns[:, index]

    return ImageFile(path, len(columns), names, read, side, labels, intent == _INTENTS["label"])


def write_gifti(path: Path, maps: Mapping[str, np.ndarray], side: str, description: str) -> None:
    """Write one hemisphere, with a named array for each map."""
    (structure,) = (name for name, stated in _STATED_SIDES.items() if stated == side)
    meta = nib.gifti.GiftiMetaData(AnatomicalStructurePrimary=structure, Description=description)
    arrays = [
        nib.gifti.GiftiDataArray(values.astype(np.float32), meta={"Name": name})
        for name, values in maps.items()
    ]
    nib.GiftiImage(meta=meta, darrays=arrays).to_filename(path)
