"""One subject's `.stats` file, as the row that FreeSurfer's table tools would make of it."""

from pathlib import Path

from neuromultiscale.errors import InputError
from neuromultiscale.hierarchy import SIDE_NAMES, side_of_word
from neuromultiscale.io.reading import reading

HEMISPHERES = {"L": "lh", "R": "rh"}

_NAMES = "StructName"
_MEASURES = {
    "ThickAvg": "thickness",
    "ThickStd": "thicknessstd",
    "SurfArea": "area",
    "GrayVol": "volume",
    "Volume_mm3": "volume",
}
# These number the rows or count their voxels. Those that start with `norm` are T1 intensities.
_NOT_MEASURES = (_NAMES, "Index", "SegId", "NVoxels", "NVertices", "NumVert", "norm")


def _summary(line: str) -> tuple[str, str]:
    """Read `# Measure Cortex, MeanThickness, Mean Thickness, 2.5, mm`.

    Some releases lack the comma after the name.
    """
    fields = line.split(",")
    return fields[1].split()[0], fields[-2].strip()


def read_stats(path: Path, side: str = "") -> dict[str, str]:
    """Return cells like `lh_cuneus_thickness` and `eTIV`. `side` is the one that the path names."""
    with reading(path, "a FreeSurfer .stats file"):
        lines = [line for line in path.read_text("latin-1").splitlines() if line.strip()]
        cells = dict(_summary(line) for line in lines if line.startswith("# Measure "))
        comments = [line[1:].split() for line in lines if line.startswith("#")]
        stated = {words[0]: words[1:] for words in comments if len(words) > 1}
        header = stated.get("ColHeaders", [])
        if _NAMES not in header:
            raise ValueError(f"it has no ColHeaders line with {_NAMES}")
        rows = [line.split() for line in lines if not line.startswith("#")]
        n_rows = int(stated.get("NRows", [len(rows)])[0])
        if not rows or len(rows) != n_rows or any(len(row) != len(header) for row in rows):
            raise ValueError("its rows do not match its header")

    own_side = side_of_word(stated.get("hemi", [""])[0]) or side
    if side and own_side != side:
        problem = f"{path} says that it is of the {SIDE_NAMES[own_side]} hemisphere."
        raise InputError(f"{problem} Correct its name, or make it again.")
    prefix = f"{HEMISPHERES[own_side]}_" if own_side else ""
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    for name, values in columns.items():
        if not name.startswith(_NOT_MEASURES):
            measure = _MEASURES.get(name, name.lower())
            names = [f"{prefix}{parcel}_{measure}" for parcel in columns[_NAMES]]
            cells.update(zip(names, values, strict=True))
    return cells
