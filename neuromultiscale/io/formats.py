"""Which format an image is in. One that is not read is named, with a way to convert it."""

import os
from pathlib import Path

import nibabel as nib

from neuromultiscale.errors import InputError
from neuromultiscale.files import PathLike
from neuromultiscale.io.reading import reading

ANALYZE = "Analyze"
ANNOTATION = "a FreeSurfer annotation"
CIFTI = "CIFTI"
CURV = "a FreeSurfer curv file"
GIFTI = "GIFTI"
MGH = "MGH"
NIFTI = "NIfTI"

_COMPRESSIONS = (".gz", ".bz2", ".zst")
_GZIP_MAGIC = b"\x1f\x8b"
_CURV_MAGIC = b"\xff\xff\xff"  # Curv files, such as lh.thickness, have no suffix of their own.
_MESH_MAGIC = b"\xff\xff\xfe"
_READ = {
    ".nii": NIFTI,
    ".hdr": NIFTI,
    ".img": NIFTI,
    ".gii": GIFTI,
    ".mgh": MGH,
    ".mgz": MGH,
    ".annot": ANNOTATION,
}

# Each format that is not read has its name, and the remedy.
_AFNI = "an AFNI dataset", "Convert it with 3dAFNItoNIFTI."
_SCANNER = "a scanner's image", "Convert it with dcm2niix."
_ITK = "an ITK image", "Save it as NIfTI."
_MESH = "a FreeSurfer mesh", "Give values or labels on the mesh, such as lh.thickness."
_UNKNOWN = "in another format", "Give NIfTI, CIFTI-2, GIFTI, Analyze, or one of FreeSurfer's."
_BY_SUFFIX = {
    ".label": ("a FreeSurfer label", "Join labels into an annotation with mris_label2annot."),
    ".brik": _AFNI,
    ".head": _AFNI,
    ".mnc": ("a MINC image", "Convert it with mnc2nii."),
    ".mif": ("an MRtrix image", "Convert it to NIfTI with mrconvert."),
    ".nrrd": _ITK,
    ".mha": _ITK,
    ".dcm": _SCANNER,
    ".rec": _SCANNER,
}


def uncompressed(path: PathLike) -> Path:
    """Return the path without a last `.gz` or its like."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path


def _magic(path: Path) -> bytes:
    with reading(path, "an image"), path.open("rb") as file:
        return file.read(3)


def is_image_name(path: PathLike) -> bool:
    """Say whether a path is an image's, whether or not its format is read.

    Its ending shows that, or for FreeSurfer's surface files their first bytes.
    """
    if uncompressed(path).suffix.lower() in _READ | _BY_SUFFIX:
        return True
    return os.path.isfile(path) and _magic(Path(path)) in (_CURV_MAGIC, _MESH_MAGIC)  # noqa: PTH113


def _check_compression(path: Path, magic: bytes) -> None:
    suffix = path.suffix.lower()
    if magic.startswith(_GZIP_MAGIC):
        if suffix in (".nii", ".hdr", ".gii", ".mgh"):
            remedy = "End it in .mgz." if suffix == ".mgh" else "Add .gz to it."
            raise InputError(f"{path} is compressed, but its name does not say so. {remedy}")
        if uncompressed(path).suffix.lower() == ".annot":
            raise InputError(f"{path} is a compressed annotation. Unpack it with gunzip.")
    elif magic and suffix in (".gz", ".mgz"):
        remedy = "End it in .mgh" if suffix == ".mgz" else "Remove .gz from its name"
        problem = f"{path} is not compressed, though its name says so."
        raise InputError(f"{problem} {remedy}, or download it again.")


def _not_read(path: Path, what: str, remedy: str) -> InputError:
    return InputError(f"{path} is {what}, which neuromultiscale does not read. {remedy}")


def image_format(path: Path) -> str:
    """Name a file's format. The header tells CIFTI from NIfTI, and NIfTI from Analyze."""
    suffix = uncompressed(path).suffix.lower()
    magic = _magic(path)
    if suffix not in _READ:
        if magic == _CURV_MAGIC:
            return CURV
        raise _not_read(path, *_BY_SUFFIX.get(suffix, _MESH if magic == _MESH_MAGIC else _UNKNOWN))
    _check_compression(path, magic)
    if _READ[suffix] != NIFTI:
        return _READ[suffix]
    with reading(path, "a NIfTI, CIFTI or Analyze file"):
        if suffix != ".nii":
            return NIFTI if isinstance(nib.load(path), nib.Nifti1Pair) else ANALYZE
        with nib.openers.ImageOpener(str(path)) as file:
            start = file.read(nib.Nifti2Header.sizeof_hdr)
        if not nib.Nifti2Header.may_contain_header(start):
            return NIFTI
        intent = nib.Nifti2Header(start, check=False)["intent_code"]
    return CIFTI if 3000 <= intent < 3100 else NIFTI
