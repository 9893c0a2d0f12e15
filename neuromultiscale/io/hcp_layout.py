"""Where HCP's pipelines put one subject's task results."""

import re
from pathlib import Path
from typing import NamedTuple

from neuromultiscale.io.cifti import open_cifti
from neuromultiscale.io.maps import MapFile

STATISTICS = ("zstat", "cope", "tstat", "varcope")

# Merged files name each statistic like this. The one with no name holds z statistics, not betas.
_MERGED_TAGS = {"zstat": ("zstat_", ""), "cope": ("cope_", "beta_"), "varcope": ("varcope_",)}
_FEAT = re.compile(r"tfMRI_\w+_hp200_s(\d+)_level2(vol)?(_MSMAll)?\.feat")
_MERGED_MAP = re.compile(r"_level2_(?:(?:zstat|cope|beta|varcope)_)?(.+)_hp200_s\d+")


class FeatAnalysis(NamedTuple):
    """These settings define one analysis of a task. A cohort must not mix analyses."""

    space: str
    registration: str
    smoothing: int

    def __str__(self) -> str:
        return f"{self.space} {self.registration} {self.smoothing} mm"

    def preference(self) -> tuple[bool, bool, int]:
        """Return a key that sorts surfaces, MSMAll and the least smoothing first."""
        return self.space != "surface", self.registration != "MSMAll", self.smoothing


def results_folder(subject: Path) -> Path:
    return subject / "MNINonLinear" / "Results"


def tasks(subject: Path) -> set[str]:
    feats = results_folder(subject).glob("tfMRI_*/*_level2*.feat")
    return {feat.parent.name.removeprefix("tfMRI_") for feat in feats}


def analyses(subject: Path, task: str) -> dict[FeatAnalysis, Path]:
    """Return the `.feat` folder of each analysis of the task."""
    found = {}
    for feat in sorted(results_folder(subject).glob(f"tfMRI_{task}/*.feat")):
        match = _FEAT.fullmatch(feat.name)
        if match:
            smoothing, is_volume, is_msmall = match.groups()
            if is_volume or (feat / "StandardVolumeStats").is_dir():
                found[FeatAnalysis("volume", "MNI152NLin6Asym", int(smoothing))] = feat
            if not is_volume:
                registration = "MSMAll" if is_msmall else "MSMSulc"
                found[FeatAnalysis("surface", registration, int(smoothing))] = feat
    return found


def _cope_folders(feat: Path) -> dict[str, str]:
    """Line N of Contrasts.txt names copeN. A task's analyses share their contrasts."""
    for listed in (feat / "Contrasts.txt", *sorted(feat.parent.glob("*.feat/Contrasts.txt"))):
        if listed.is_file():
            names = map(str.strip, listed.read_text("utf-8-sig").splitlines())
            return {name: f"cope{number}.feat" for number, name in enumerate(names, 1) if name}
    return {}


def _first_file(*candidates: Path) -> Path | None:
    return next((path for path in candidates if path.is_file()), None)


def _separate_map(feat: Path, space: str, cope: str, statistic: str) -> MapFile | None:
    if space == "surface":
        path = _first_file(feat / "GrayordinatesStats" / cope / f"{statistic}1.dtseries.nii")
        return MapFile((path,)) if path else None
    name = f"{statistic}1.nii.gz"
    path = _first_file(feat / cope / "stats" / name, feat / "StandardVolumeStats" / cope / name)
    if path is None:
        return None
    mask = _first_file(path.with_name("mask.nii.gz"), feat / cope / "mask.nii.gz")
    return MapFile((path,), mask=(mask,) if mask else None)


def _merged_maps(feat: Path, statistic: str) -> dict[str, MapFile]:
    """Return the contrasts in the dscalar that holds them all."""
    task, settings = re.split(r"_(?=hp200)", feat.stem.replace("_level2", ""))
    for tag in _MERGED_TAGS.get(statistic, ()):
        for path in sorted(feat.glob(f"[!.]*_{task}_level2_{tag}{settings}.dscalar.nii")):
            names = open_cifti(path).map_names
            matches = ((_MERGED_MAP.search(name), name) for name in names)
            return {found[1] if found else name: MapFile((path,), name) for found, name in matches}
    return {}


def contrast_maps(feat: Path, space: str, statistic: str, wanted: str) -> dict[str, MapFile]:
    """Return the contrasts in separate files, and the merged ones if `wanted` is not among them."""
    copes = _cope_folders(feat)
    files = {name: _separate_map(feat, space, cope, statistic) for name, cope in copes.items()}
    maps = {name: file for name, file in files.items() if file}
    if space == "surface" and wanted.casefold() not in map(str.casefold, maps):
        maps |= _merged_maps(feat, statistic)
    return maps
