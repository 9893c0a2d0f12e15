"""What a command was asked to do."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class MapOptions:
    """Where the maps are, and which atlas divides them."""

    maps: str
    atlas: str | None = None
    hierarchy: Path | None = None
    task: str | None = None
    contrast: str | None = None
    statistic: str | None = None
    space: str | None = None
    smoothing: int | None = None
    registration: str | None = None
    map_name: str | None = None
    mask: str | None = None


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """What every command that fits a model takes. None leaves the model's default."""

    out: Path
    rank: int | None = None
    moves: int | None = None
    chains: int | None = None
    draws: int | None = None
    seed: int = 0
    jobs: int = -1
    scheduler: str | None = None
    overwrite: bool = False


@dataclass(frozen=True, kw_only=True)
class FitOptions(Sampling):
    phenotypes: tuple[Path, ...]
    target: str
    classes: tuple[str, ...] | None = None  # Negative, then positive.
    covariates: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()  # Covariates whose numbers are only codes.
    covariate_model: str | None = None
    groups: str | None = None
    cv: int | None = None  # None: five folds, unless the cohort is too small to score.
    repeats: int | None = None
    train_size: int | None = None
    permutations: int = 0
    model: str = "multiscale"
    prior: str | None = None
    layout: str | None = None
    size: tuple[int, ...] | None = None
    resolution: float | None = None
    cells: tuple[int, ...] | None = None
    link: str | None = None

    @property
    def coded(self) -> tuple[str, ...]:
        """The phenotypes that are labels, even if they look like numbers."""
        return *self.categorical, *filter(None, [self.groups])


@dataclass(frozen=True)
class ActivationOptions:
    """The arguments of `load_run`."""

    bold: Path
    events: Path
    confounds: Path | None
    confound_columns: tuple[str, ...]
    conditions: tuple[str, ...]
    mask: Path | None
    tr: float | None
    hrf: str
    high_pass: float
    percent: bool


@dataclass(frozen=True)
class ConnectomeOptions:
    matrices: str
    phenotypes: tuple[Path, ...]
    predictors: tuple[str, ...]
    covariates: tuple[str, ...]
    categorical: tuple[str, ...]
    subjects: Path | None
    nodes: Path | None
    atlas: str | None
