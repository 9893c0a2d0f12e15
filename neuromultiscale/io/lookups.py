"""The files that name the labels of a volume: BIDS tables, lookup tables and FSL's XML."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from neuromultiscale.errors import InputError, listing, report
from neuromultiscale.io.bids import find_sidecars
from neuromultiscale.io.formats import uncompressed
from neuromultiscale.io.reading import reading
from neuromultiscale.io.tables import read_table

LabelNames = dict[int, str]

_ENDINGS = (".csv", ".lut", ".ctab", ".txt", ".nii.txt", "_LUT.txt", "_lut.txt")
_FREESURFER_TABLE = "FreeSurferColorLUT.txt"
_FREESURFER_IMAGE = re.compile(r"aseg|aparc|wmparc")
_LINES = (
    r"(\d+)\s+(\S.*?)(?:\s+\d+){3,4}",  # FreeSurfer has the colour after the name.
    r'(\d+)(?:\s+[\d.]+){6}\s+"(.*)"',  # ITK-SNAP has six numbers before it.
    r"(\d+)(?:\s+[\d.eE+-]+){3}\s+(\S.*)",  # FSL has the colour before it.
    r"(\d+)\t([^\t]+)(?:\t[\d.+-]+)+",  # Other numbers, such as coordinates, may follow it.
    r"(\d+) (\S+) \d{4}",  # MRIcron's AAL has the label's number in SPM after it.
    r"(\d+)\s+(.*[^\W\d].*)",
)
_HAS_LETTER = re.compile(r"[^\W\d]")


def _by_key(rows: list[tuple[int, str]], path: Path) -> LabelNames:
    names: LabelNames = {}
    for key, name in rows:
        if names.setdefault(key, name) != name:
            raise InputError(f"{path} names label {key} both {names[key]} and {name}. Keep one.")
    return names


def _read_columns(path: Path) -> LabelNames:
    """Read a table with a header, as BIDS has it."""
    table = read_table(path, {"index", "id"}, {"index", "id", "name", "label"}).cells.rename(
        columns=str.casefold
    )
    table = table.loc[:, ~table.columns.duplicated()]
    keys = next((name for name in ("index", "id") if name in table), None)
    names = next((name for name in ("name", "label") if name in table), None)
    if keys is None or names is None or not table[keys].str.isdecimal().all():
        raise InputError(f"{path} must have the columns `index` (whole numbers) and `name`.")
    return _by_key(list(zip(map(int, table[keys]), table[names], strict=True)), path)


def _read_lookup_table(path: Path) -> LabelNames:
    """Return no names if the file is something else, such as a colour map or a note."""
    if path.suffix == ".csv":
        with suppress(InputError):
            return _read_columns(path)
        return {}
    with reading(path, "a lookup table"):
        lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    for pattern in _LINES:
        matches = [re.fullmatch(pattern, line) for line in lines]
        rows = [(int(match[1]), match[2]) for match in matches if match]
        if len(rows) == len(lines) and any(_HAS_LETTER.search(name) for _, name in rows):
            return _by_key(rows, path)
    return {}


def _read_fsl_xml(path: Path, image: Path) -> LabelNames:
    """Return no names unless the file describes this image.

    A probabilistic atlas's `index` counts the volumes of its 4D image from 0, and its label image
    holds one more. A label atlas's `index` is the label itself.
    """
    stem = uncompressed(image).stem
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, OSError):
        return {}
    files = [entry.text or "" for entry in root.iterfind("header/images/*")]
    described = {uncompressed(file.strip()).name.removesuffix(".nii") for file in files}
    if root.tag != "atlas" or stem not in {*described, path.stem}:
        return {}
    kind = root.findtext("header/type", "").strip().casefold()
    labels = root.findall("data/label")
    if not kind or not all(label.get("index", "").isdecimal() for label in labels):
        raise InputError(f"{path} must give the atlas's <type>, and each <label> an index.")
    shift = 0 if kind == "label" else 1
    rows = [(int(label.attrib["index"]) + shift, label.text or "") for label in labels]
    return _by_key(rows, path)


def _freesurfer_tables(image: Path) -> list[Path]:
    """FreeSurfer's own table names nearly every small number, so it is only for its images."""
    folders = [image.parent]
    if _FREESURFER_IMAGE.search(image.name) and os.environ.get("FREESURFER_HOME"):
        folders.append(Path(os.environ["FREESURFER_HOME"]))
    return [folder / _FREESURFER_TABLE for folder in folders]


def _lookups(image: Path, keys: Collection[int]) -> Iterator[tuple[Path, LabelNames]]:
    """Yield each file that may name the labels, with its names, from the most specific one."""
    stem = uncompressed(image).stem
    for path in (image.with_name(stem + ending) for ending in _ENDINGS):
        if path.is_file():
            yield path, _read_lookup_table(path)
    for path in find_sidecars(image, ".tsv"):
        yield path, _read_columns(path)
    for folder in image.absolute().parents[:2]:
        for path in sorted(folder.glob("*.xml")):
            yield path, _read_fsl_xml(path, image)
    for path in filter(Path.is_file, _freesurfer_tables(image)):
        names = _read_lookup_table(path)
        if names.keys() >= set(keys):
            yield path, {key: names[key] for key in keys}


def find_label_names(
    image: Path, keys: Collection[int], in_header: LabelNames
) -> tuple[Path | None, LabelNames]:
    """Return the file that names these labels of a volume, if one does, and its names."""
    table = uncompressed(image).with_suffix(".tsv")
    if table.is_file():
        return table, _read_columns(table)
    if in_header:
        return None, in_header
    for path, names in _lookups(image, keys):
        if names:
            report(f"Took the names of the parcels of {image.name} from {path}.")
            return path, names
    endings = listing(_ENDINGS, len(_ENDINGS))
    report(
        f"Found no names for the labels of {image.name}, so its parcels are numbered. They were "
        f"sought in its header; in {table.name}, and that name with {endings}; in BIDS "
        "tables that it inherits; in FSL's XML files beside it or a folder up; and in "
        f"{_FREESURFER_TABLE}. To name them, write {table} with the columns `index` and `name`."
    )
    return None, {}
