"""GIFTI files, which come in pairs: one for each hemisphere."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import nibabel as nib
import numpy as np

from neuromultiscale.errors import InputError, listing
from neuromultiscale.io.reading import pick_map, reading
from neuromultiscale.spaces.grayordinates import Grayordinates
from neuromultiscale.spaces.maps import BrainMap

HEMISPHERE_PATTERN = r"(?i:left|right|lh|rh|l|r)"

_STATED_SIDES = {"CortexLeft": "L", "CortexRight": "R"}
_INTENTS = nib.nifti1.intent_codes


def _side(path: Path, image: nib.GiftiImage, given: str) -> str:
    """Return the hemisphere that the file states, which must agree with its name."""
    tags = (part.meta.get("AnatomicalStructurePrimary") for part in (image, *image.darrays))
    stated = next((_STATED_SIDES[tag] for tag in tags if tag in _STATED_SIDES), None)
    words = re.split(r"[^A-Za-z]+", path.name)
    named = {word[0].upper() for word in words if re.fullmatch(HEMISPHERE_PATTERN, word)}
    if stated and named and stated not in named:
        raise InputError(
            f"{path} is named for one hemisphere, but says that it holds the other ({stated}). "
            "Rename it, or correct it with wb_command -set-structure."
        )
    return stated or (named.pop() if len(named) == 1 else given)


def open_pair(paths: Sequence[Path]) -> dict[str, tuple[Path, nib.GiftiImage]]:
    """Open `L` and then `R`. Files that do not state their side are taken as left, then right."""
    if len(paths) != 2:
        remedy = "Write {hemi} in the path where L or R goes, or give both files."
        raise InputError(f"GIFTI files come in pairs, but there is only {listing(paths)}. {remedy}")
    sides = {}
    for path, given in zip(paths, "LR", strict=True):
        with reading(path, "a GIFTI file"):
            image = nib.GiftiImage.from_filename(path)
            if image.darrays[0].intent == _INTENTS["pointset"]:
                raise InputError(f"{path} is a mesh. Give a .func.gii, .shape.gii or .label.gii.")
        sides[_side(path, image, given)] = path, image
    if len(sides) == 1:
        raise InputError(f"{listing(paths)} hold the same hemisphere. Give one of each.")
    return dict(sorted(sides.items()))


@lru_cache(maxsize=4)
def whole_meshes(left: int, right: int) -> Grayordinates:
    return Grayordinates.from_masks({"L": np.ones(left, bool), "R": np.ones(right, bool)})


def one_array(path: Path, image: nib.GiftiImage, map_name: str | None) -> np.ndarray:
    blocks = [array.data.reshape(len(array.data), -1) for array in image.darrays]
    names = [array.meta.get("Name", "") for array in image.darrays]
    columns = np.hstack(blocks)
    names = names if len(names) == columns.shape[1] else [""] * columns.shape[1]
    return columns[:, pick_map(path, names, map_name)]


def read_gifti_map(paths: Sequence[Path], map_name: str | None) -> BrainMap:
    halves = []
    for path, image in open_pair(paths).values():
        if image.darrays[0].intent == _INTENTS["label"]:
            raise InputError(f"{path} holds labels, not measurements. Is it meant as the atlas?")
        halves.append(one_array(path, image, map_name))
    return BrainMap(np.concatenate(halves, dtype=float), whole_meshes(*map(len, halves)))
