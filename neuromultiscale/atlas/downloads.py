"""Atlas files that we may not bundle: downloaded once, checksummed and cached."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import pooch

from neuromultiscale.errors import InputError

_COMMIT = "f3f42669a0054299cfb593fa3fdb6514245cb07a"
_XCP_D = f"https://raw.githubusercontent.com/PennLINC/xcp_d/{_COMMIT}/xcp_d/data/atlases/"


class Download(NamedTuple):
    url: str
    sha256: str

    @property
    def path(self) -> Path:
        """The file is kept here once it has been downloaded."""
        folder = os.environ.get("NEUROMULTISCALE_DATA") or pooch.os_cache("neuromultiscale")
        return Path(folder).expanduser() / self.url.rpartition("/")[2]


GORDON_SURFACE = Download(
    _XCP_D + "tpl-fsLR/tpl-fsLR_atlas-Gordon_den-32k_dseg.dlabel.nii",
    "f3e0f52cd9cfac5730266a36c234db0f86fd7567dae11aed17b7109650fc3205",
)
GORDON_VOLUME = Download(
    _XCP_D + "tpl-MNI152NLin6Asym/tpl-MNI152NLin6Asym_atlas-Gordon_res-01_dseg.nii.gz",
    "7d4b582d8a374090aae1310e2c61850a7cf7a5470a589b96fc85bb7de94dc0e8",
)


def fetch(download: Download) -> Path:
    """Return the file in the data folder, and download it first if it is not there."""
    path = download.path
    if not path.exists():
        try:
            pooch.retrieve(download.url, download.sha256, path.name, path.parent)
        except (OSError, ValueError) as error:
            cause = "it failed its checksum" if type(error) is ValueError else type(error).__name__
            raise InputError(
                f"Could not download {download.url} into {path.parent} ({cause}). Try again, or "
                "put the file in a folder and set NEUROMULTISCALE_DATA to that folder."
            ) from error
    elif hashlib.sha256(path.read_bytes()).hexdigest() != download.sha256:
        # Our hierarchy goes by label number, and other Gordon files number parcels differently.
        raise InputError(
            f"{path} is not the file that gordon333 needs: its checksum differs. Replace it with "
            f"{download.url}, or pass it by its path as an atlas of your own."
        )
    return path
