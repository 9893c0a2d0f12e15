"""Atlas files that we may not bundle: downloaded once, checksummed and cached."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import pooch

from neuromultiscale.errors import InputError
from neuromultiscale.files import user_path

_COMMIT = "c24e68a9bc109e6f91fd7a0811c9d550cac932df"  # It is XCP-D's tag 0.14.1.
_XCP_D = f"https://raw.githubusercontent.com/PennLINC/xcp_d/{_COMMIT}/xcp_d/data/atlases/"


class Download(NamedTuple):
    url: str
    sha256: str
    name: str  # It is the file's name in the data folder, whatever its address.

    @property
    def path(self) -> Path:
        """The file is kept here once it has been downloaded."""
        folder = os.environ.get("NEUROMULTISCALE_DATA") or pooch.os_cache("neuromultiscale")
        return user_path(folder) / self.name


GORDON_SURFACE = Download(
    _XCP_D + "atlas-Gordon/atlas-Gordon_space-fsLR_den-32k_dseg.dlabel.nii",
    "f3e0f52cd9cfac5730266a36c234db0f86fd7567dae11aed17b7109650fc3205",
    "tpl-fsLR_atlas-Gordon_den-32k_dseg.dlabel.nii",
)
GORDON_VOLUME = Download(
    _XCP_D + "atlas-Gordon/atlas-Gordon_space-MNI152NLin6Asym_res-01_dseg.nii.gz",
    "7d4b582d8a374090aae1310e2c61850a7cf7a5470a589b96fc85bb7de94dc0e8",
    "tpl-MNI152NLin6Asym_atlas-Gordon_res-01_dseg.nii.gz",
)


def fetch(download: Download) -> Path:
    """Return the file in the data folder, and download it first if it is not there."""
    path = download.path
    if not path.exists():
        try:
            pooch.retrieve(download.url, download.sha256, path.name, path.parent)
        except (OSError, ValueError) as error:
            cause = "it failed its checksum" if type(error) is ValueError else type(error).__name__
            cause = getattr(error, "strerror", None) or cause
            raise InputError(
                f"Could not download {download.url} into {path.parent} ({cause}). Try again, or "
                f"save it in a folder as {path.name} and set NEUROMULTISCALE_DATA to that folder."
            ) from error
    elif hashlib.sha256(path.read_bytes()).hexdigest() != download.sha256:
        # Our hierarchy goes by label number, and other Gordon files number parcels differently.
        raise InputError(
            f"{path} is not the file that gordon333 needs: its checksum differs. Replace it with "
            f"{download.url}, or pass it by its path as an atlas of your own."
        )
    return path
