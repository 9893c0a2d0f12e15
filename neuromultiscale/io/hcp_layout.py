"""Where HCP's pipelines put one subject's task results."""

import re
from pathlib import Path
from typing import NamedTuple

from neuromultiscale.io.cifti import open_cifti
from neuromultiscale.io.maps import MapFile

STATISTICS = ("zstat", "cope", "tstat", "varcope")

# How merged files name each statistic. The one with no name holds z statistics, not betas.
_MERGED_TAGS = {"zstat": ("zstat_", ""), "cope": ("cope_", "beta_"), "varcope": ("varcope_",)}
_FEAT = re.compile(r"tfMRI_\w+_hp200_s(\d+)_level2(vol)?(_MSMAll)?\.feat")
_MERGED_MAP = re.compile(r"_level2_(?:(?:zstat|cope|beta|varcope)_)?(.+)_hp200_s\d+")


class Analysis(NamedTuple):
    """One way of running a task's analysis. A cohort must not mix them."""

    space: str
    registration: str
    smoothing: int

    def __str__(self) -> str:
        return f"{self.space} {self.registration} {self.smoothing} mm"


def results_folder(subject: Path) -> Path:
    return subject / "MNINonLinear" / "Results"


def tasks(subject: Path) -> set[str]:
    feats = results_folder(subject).glob("tfMRI_*/*_level2*.feat")
    return {feat.parent.name.removeprefix("tfMRI_") for feat in feats}


def analyses(subject: Path, task: str) -> dict[Analysis, Path]:
    """The `.feat` folder of each analysis of the task."""
    found = {}
    for feat in sorted(results_folder(subject).glob(f"tfMRI_{task}/*.feat")):
        if match := _FEAT.fullmatch(feat.name):
            smoothing, is_volume, is_msmall = int(match[1]), match[2], match[3]
            if is_volume or (feat / "StandardVolumeStats").is_dir():
                found[Analysis("volume", "MNI152NLin6Asym", smoothing)] = feat
            if not is_volume:
                found[Analysis("surface", "MSMAll" if is_msmall else "MSMSulc", smoothing)] = feat
    return found


def _numbered_contrasts(feat: Path) -> dict[str, int]:
    """Line N of Contrasts.txt names copeN. A task's analyses share their contrasts."""
    for listed in (feat / "Contrasts.txt", *sorted(feat.parent.glob("*.feat/Contrasts.txt"))):
        if listed.is_file():
            lines = listed.read_text("utf-8-sig").splitlines()
            return {line.strip(): number for number, line in enumerate(lines, 1) if line.strip()}
    return {}


def _first_file(*candidates: Path) -> Path | None:
    return next((path for path in candidates if path.is_file()), None)


def _volume(feat: Path, number: int, statistic: str) -> MapFile | None:
    cope, name = f"cope{number}.feat", f"{statistic}1.nii.gz"
    path = _first_file(feat / cope / "stats" / name, feat / "StandardVolumeStats" / cope / name)
    if path is None:
        return None
    mask = _first_file(path.with_name("mask.nii.gz"), feat / cope / "mask.nii.gz")
    return MapFile((path,), mask=mask)


def _grayordinates(feat: Path, number: int, statistic: str) -> MapFile | None:
    path = feat / "GrayordinatesStats" / f"cope{number}.feat" / f"{statistic}1.dtseries.nii"
    return MapFile((path,)) if path.is_file() else None


def separate_maps(feat: Path, space: str, statistic: str) -> dict[str, MapFile]:
    """The contrasts that have a file of their own."""
    find = _volume if space == "volume" else _grayordinates
    files = {name: find(feat, n, statistic) for name, n in _numbered_contrasts(feat).items()}
    return {name: file for name, file in files.items() if file}


def merged_maps(feat: Path, statistic: str) -> dict[str, MapFile]:
    """The contrasts in the dscalar that holds them all."""
    task, settings = re.split(r"_(?=hp200)", feat.stem.replace("_level2", ""))
    for tag in _MERGED_TAGS.get(statistic, ()):
        for path in sorted(feat.glob(f"[!.]*_{task}_level2_{tag}{settings}.dscalar.nii")):
            names = open_cifti(path).map_names
            matches = ((_MERGED_MAP.search(name), name) for name in names)
            return {found[1] if found else name: MapFile((path,), name) for found, name in matches}
    return {}
