"""Which format an image is in. One that is not read is named, with a way to convert it."""

from pathlib import Path

import nibabel as nib

from neuromultiscale.errors import InputError
from neuromultiscale.files import PathLike
from neuromultiscale.io.reading import reading

CIFTI = "CIFTI"
GIFTI = "GIFTI"
NIFTI = "NIfTI"

_COMPRESSIONS = (".gz", ".bz2", ".zst")
_GZIP_MAGIC = b"\x1f\x8b"
_READ = {".nii": NIFTI, ".hdr": NIFTI, ".img": NIFTI, ".gii": GIFTI}

# Each format that is not read has its name, and the remedy.
_MGH = "a FreeSurfer MGH image", "Convert it with mri_convert, or a surface's with mris_convert."
_AFNI = "an AFNI dataset", "Convert it with 3dAFNItoNIFTI."
_SCANNER = "a scanner's image", "Convert it with dcm2niix."
_ITK = "an ITK image", "Save it as NIfTI."
_ANALYZE = "an Analyze image", "It does not say which way is left. Save it as NIfTI, which does."
_UNKNOWN = "in another format", "Give NIfTI (.nii), CIFTI-2 (.nii) or GIFTI (.gii)."
_BY_SUFFIX = {
    ".mgh": _MGH,
    ".mgz": _MGH,
    ".annot": ("a FreeSurfer annotation", "Convert it to GIFTI with mris_convert --annot."),
    ".brik": _AFNI,
    ".head": _AFNI,
    ".mnc": ("a MINC image", "Convert it with mnc2nii."),
    ".mif": ("an MRtrix image", "Convert it to NIfTI with mrconvert."),
    ".nrrd": _ITK,
    ".mha": _ITK,
    ".dcm": _SCANNER,
    ".rec": _SCANNER,
}
_BY_MAGIC = {
    b"\xff\xff\xff": ("a FreeSurfer curv file", "Convert it to GIFTI with mris_convert -c."),
    b"\xff\xff\xfe": ("a FreeSurfer mesh", "Give values or labels on the mesh, as GIFTI."),
}


def uncompressed(path: PathLike) -> Path:
    """Return the path without a last `.gz` or its like."""
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path


def is_image_name(path: PathLike) -> bool:
    """Say whether a path ends as an image's does, whether or not its format is read."""
    return uncompressed(path).suffix.lower() in _READ | _BY_SUFFIX


def _not_read(path: Path, what: str, remedy: str) -> InputError:
    return InputError(f"{path} is {what}, which neuromultiscale does not read. {remedy}")


def image_format(path: Path) -> str:
    """Return `CIFTI`, `GIFTI` or `NIFTI`. The header tells CIFTI from NIfTI, whatever the name."""
    suffix = uncompressed(path).suffix.lower()
    with reading(path, "an image"), path.open("rb") as file:
        magic = file.read(3)
    if suffix not in _READ:
        raise _not_read(path, *_BY_SUFFIX.get(suffix, _BY_MAGIC.get(magic, _UNKNOWN)))
    if magic.startswith(_GZIP_MAGIC) and path == uncompressed(path) and suffix != ".img":
        raise InputError(f"{path} is compressed, but its name does not say so. Add .gz to it.")
    if path.suffix.lower() == ".gz" and magic and not magic.startswith(_GZIP_MAGIC):
        problem = f"{path} is not compressed, though its name says so."
        raise InputError(f"{problem} Remove .gz from its name, or download it again.")
    if _READ[suffix] == GIFTI:
        return GIFTI
    with reading(path, "a NIfTI or CIFTI file"):
        if suffix != ".nii":
            if not isinstance(nib.load(path), nib.Nifti1Pair):
                raise _not_read(path, *_ANALYZE)
            return NIFTI
        with nib.openers.ImageOpener(str(path)) as file:
            start = file.read(nib.Nifti2Header.sizeof_hdr)
        if not nib.Nifti2Header.may_contain_header(start):
            return NIFTI
        intent = nib.Nifti2Header(start, check=False)["intent_code"]
    return CIFTI if 3000 <= intent < 3100 else NIFTI
