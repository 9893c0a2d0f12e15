"""What the name of a column says was measured, and which columns sum up a brain."""

import re
from collections.abc import Sequence
from functools import lru_cache

from neuromultiscale.atlas.spelling import parcel_key, plain_name
from neuromultiscale.hierarchy import SIDE_WORD

_SYNONYMS = {
    "thickness": ["thickavg", "thick", "thck", "thk", "ct", "cortical_thickness"],
    "area": ["surfarea", "surfavg", "sa", "surface_area", "area_mm2"],
    "volume": ["vol", "gmvol", "grayvol", "greyvol", "volume_mm3"],
    "thicknessstd": ["thickstd"],
    "meancurv": [],
    "gauscurv": [],
    "foldind": [],
    "curvind": [],
}
USUAL_MEASURES = {word: name for name, words in _SYNONYMS.items() for word in [name, *words]}
_MOST_WORDS = 3
_CACHED = 2**15

# FreeSurfer names the column of subjects like `lh.aparc.thickness` or `Measure:volume`.
_CORTICAL_HEADER = re.compile(r"[lr]h_aparc(?:_\w+)?_([a-z]+)")
_SEGMENT_HEADER = re.compile(r"measure_(volume|mean|std|nvoxels|area_mm2)")

# These are matched to the keys of names.
_HEAD_SIZE = re.compile(r":(e?tiv|icv|(estimatedtotal)?intracranialvol)$")
_VENTRICLE = re.compile(r"ventricle|latvent")
_SUMMARY = re.compile(
    rf"{_HEAD_SIZE.pattern}|{_VENTRICLE.pattern}|brainseg|supratentorial|surfaceholes|maskvol"
    r"|(cortex|whitematter|gray)vol$|:(mean|avg|[lr])thickness|:(white|[lrt])surfarea|:numvert"
    r"|:(cerebellum|cerebral)whitematter|hypointensities|:cc(mid)?(anterior|central|posterior)"
    r"|:(csf|vessel|choroidplexus|opticchiasm|corpuscallosum|unknown)|medialwall"
)


def measure_name(words: str) -> str:
    """`thickavg` and `Thickness` both become `thickness`."""
    plain = plain_name(words)
    return USUAL_MEASURES.get(plain, plain)


@lru_cache(maxsize=_CACHED)
def split_measure(name: str) -> list[tuple[str, str]]:
    """List the ways to read a name as a parcel and a measure, with the longest parcel first."""
    readings = [(name, "")]
    breaks = list(re.finditer(r"(?<=[^\W_])[\W_]+(?=[^\W_])", name))
    for found in reversed(breaks[-_MOST_WORDS:]):
        suffix = name[found.end() :]
        if suffix[0].isalpha() and not SIDE_WORD.search(suffix):
            readings.append((name[: found.start()], measure_name(suffix)))
    if breaks and name[: breaks[0].start()].casefold() in USUAL_MEASURES:
        readings.append((name[breaks[0].end() :], measure_name(name[: breaks[0].start()])))
    return readings


def _stated(names: Sequence[str], header: re.Pattern[str]) -> str:
    found = filter(None, (header.fullmatch(plain_name(name)) for name in names))
    stated = {measure_name(match[1]) for match in found}
    return stated.pop() if len(stated) == 1 else ""


@lru_cache(maxsize=_CACHED)
def usual_measure(name: str) -> tuple[str, str]:
    """Split a usual measure off a name, with no atlas to go by. `Accumbens-area` has none."""
    if parcel_key(name).endswith(":accumbens"):
        return name, ""
    readings = split_measure(name)
    return next((reading for reading in readings if reading[1] in USUAL_MEASURES), readings[0])


def implied_measure(parcels: Sequence[str], names: Sequence[str], is_subcortical: bool) -> str:
    """Return the measure of `parcels` that an atlas has as they are, if it can be told.

    Their own names may tell it, or the other `names` in their table. Subcortical structures beside
    the ventricles and the size of the head are FreeSurfer's volumes.
    """
    own = {usual_measure(name)[1] for name in parcels}
    if any(own):
        return own.pop() if len(own) == 1 else ""
    stated = _stated(names, _SEGMENT_HEADER)
    if is_subcortical:
        keys = list(map(parcel_key, names))
        are_volumes = any(map(_VENTRICLE.search, keys)) and any(map(_HEAD_SIZE.search, keys))
        return stated or ("volume" if are_volumes else "")
    cortical = _stated(names, _CORTICAL_HEADER)
    # Where other columns end in the header's measure, it speaks of those.
    endings = (usual_measure(name)[1] for name in names if not is_summary(name))
    return cortical if cortical and cortical not in endings else stated


def is_headed_dkt(names: Sequence[str]) -> bool:
    """Say whether FreeSurfer's column of subjects names DKT, as in `lh.aparc.DKTatlas.area`."""
    headers = [name for name in map(plain_name, names) if _CORTICAL_HEADER.fullmatch(name)]
    return bool(headers) and all("_dkt" in header for header in headers)


def is_summary(name: str) -> bool:
    """Say whether FreeSurfer or ENIGMA writes this column beside the parcels, as it does eTIV."""
    is_header = _stated([name], _CORTICAL_HEADER) or _stated([name], _SEGMENT_HEADER)
    return bool(is_header or _SUMMARY.search(parcel_key(name)))
