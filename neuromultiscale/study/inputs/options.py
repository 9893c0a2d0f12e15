"""What each command can be asked to do. None leaves a default to the reader or to the model.

The docstring of a command's options is its summary in `--help`.
"""

from pathlib import Path
from typing import Any, Literal

from neuromultiscale.study.inputs.flags import Options, argument, flag, model_flags, required
from neuromultiscale.study.specs import BRAIN_MODELS, MODEL, MONOMER, POINTS
from neuromultiscale.thresholds import INTERVAL

Names = tuple[str, ...]
Paths = tuple[Path, ...]
Repeated = list[str] | None
Link = Literal["logit", "probit"]
ModelName: Any = Literal[tuple(spec.name for spec in BRAIN_MODELS)]
BrainModelFlags: Any = model_flags(BRAIN_MODELS)
MonomerFlags: Any = model_flags([MONOMER])

_HCP = "HCP folders and contrasts"
_RUNS = "Which runs"
_TEMPLATES = "Path templates"
_TABLES = "Tables"
_SCORES = "Scores and tests"

# Several groups have each of these flags.
_PATH_HELP = (
    "An HCP folder, or that of `contrasts`; a path with {subject} in it, and {hemi} if each "
    "hemisphere has a file; one image of all subjects, with --subjects; or a table of subjects by "
    "parcels. Tables, and FreeSurfer's .stats files, take {subject} and {hemi} too. Any path may "
    "have {session}."
)
_ATLAS_HELP = (
    "A name that `atlases` lists, two joined as in desikan+aseg, a label file, or for models of "
    "points, none. By default a table gets the one that it names, and images gordon333."
)
_HIERARCHY_HELP = "A column per level, coarse to fine, the last naming the parcels."
_MAP_HELP = (
    "One of a table's measures, such as thickness, or of a file's maps, by name or number from 1."
)
_MASK_HELP = "The voxels that hold data. It may have {subject} in it."
_SUBJECTS_HELP = "For one image with a map for each subject, their IDs."
_FOR_ONE = "After NAME=, it is for that map alone."
_MAPS = argument(f"{_PATH_HELP} Several may be given, and NAME=PATH names one.", "MAPS...")
_ATLAS = flag(_ATLAS_HELP, "NAME|FILE")
_HIERARCHY = flag(_HIERARCHY_HELP, "FILE")
_MASKS = flag(f"{_MASK_HELP} {_FOR_ONE}", "FILE", _TEMPLATES)
_SUBJECT_LISTS = flag(f"{_SUBJECTS_HELP} {_FOR_ONE}", "FILE", _TEMPLATES)
_PHENOTYPES = required("CSV, TSV, xlsx, Stata or SPSS. Repeat it to join tables.", "FILE")
_CATEGORICAL = flag("Phenotypes whose numbers are codes.", "A,B", MODEL, ())
_ANY_PHENOTYPES = flag(
    "CSV, TSV, xlsx, Stata or SPSS. Repeat it to join tables. A parcel table's own columns serve "
    "too.",
    "FILE",
    default=(),
)
_COVARIATES = flag("Phenotypes to adjust for.", "A,B", MODEL, ())
_JOBS = flag("Cores to use; -1 is all.", "N", default=-1)
_SCHEDULER = flag("Run on the Dask cluster with this scheduler.", "ADDRESS")
_LINK = flag("For two classes or ratings; logit by default.", panel=MODEL)
_SEED = flag("Fixes the result.", "N", default=0, min=0)
_OVERWRITE = flag("Replace an earlier result folder.", default=False)
_REPLACE = flag("Replace a file that this command did not write.", default=False)
_OUT_TABLE = required("A .csv or .tsv file.", "FILE")


def _describe_models() -> str:
    *others, last = (spec.purpose or spec.name for spec in BRAIN_MODELS)
    text = f"{', '.join(others)}, or {last}."
    return text[0].upper() + text[1:]


class AnalysisOptions(Options):
    """Which of an HCP folder's analyses to read."""

    statistic: str | None = flag(
        "zstat (the default), cope, tstat or varcope; after `contrasts`, zstat or effect.",
        "NAME",
        _HCP,
    )
    space: str | None = flag("surface (the default, if there is one) or volume.", "NAME", _HCP)
    smoothing: int | None = flag("By default the least present.", "MM", _HCP)
    registration: str | None = flag("MSMAll (the default, if present) or MSMSulc.", "NAME", _HCP)
    analysis: str | None = flag("standard, or a design or processing string.", "NAME", _HCP)


class MapOptions(AnalysisOptions):
    """Where one map of each subject is, and which atlas divides it."""

    maps: str = argument(_PATH_HELP, "MAPS")
    atlas: str | None = _ATLAS
    hierarchy: Path | None = _HIERARCHY
    task: str | None = flag("Such as social.", "NAME", _HCP)
    contrast: str | None = flag("Such as TOM-RANDOM.", "NAME", _HCP)
    map_name: str | None = flag(_MAP_HELP, "NAME", spelling="--map")
    mask: str | None = flag(_MASK_HELP, "FILE", _TEMPLATES)
    subjects: Path | None = flag(_SUBJECTS_HELP, "FILE", _TEMPLATES)


class StudyMapOptions(AnalysisOptions):
    """The same for one map or several."""

    maps: list[str] = _MAPS
    atlas: Repeated = flag(f"{_ATLAS_HELP} {_FOR_ONE}", "NAME|FILE")
    hierarchy: Repeated = flag(f"{_HIERARCHY_HELP} {_FOR_ONE}", "FILE")
    task: Repeated = flag("Such as social. Give one, or one for each --contrast.", "NAME", _HCP)
    contrast: Repeated = flag("Such as TOM-RANDOM. Repeat it for several maps.", "NAME", _HCP)
    map_name: Repeated = flag(f"{_MAP_HELP} Repeat it for several.", "NAME", spelling="--map")
    mask: Repeated = _MASKS
    subjects: Repeated = _SUBJECT_LISTS


class TableOptions(Options):
    """How to read every table that has a row for each subject."""

    subject_column: Names = flag("By default the one that the inputs agree on.", "A,B", _TABLES, ())
    where: list[str] | None = flag(
        "Keep only such rows, or with != the others. Repeatable.", "COLUMN=VALUE", _TABLES
    )
    session: str | None = flag(
        "It tells a subject's rows apart: visits, runs or conditions.", "COLUMN", _TABLES
    )
    missing: Names = flag("Besides codes such as -9999.", "CODE,CODE", _TABLES, ())


class CohortOptions(Options):
    """Where the phenotypes are, and the part that each plays."""

    phenotypes: Paths = _ANY_PHENOTYPES
    target: str = required("A number, classes or ratings.", "COLUMN")
    classes: Names | None = flag(
        "The labels to keep. Of two, the second is positive: by default the later in sorted order.",
        "A,B,C",
    )
    ordered: bool = flag(
        "The target is a rating. Labels that are text need --classes, from the lowest up.",
        default=False,
    )
    covariates: Names = _COVARIATES
    categorical: Names = _CATEGORICAL
    groups: str | None = flag(
        "Families or sites. No fold splits one, and in fit each has a random intercept.",
        "COLUMN",
        _SCORES,
    )

    @property
    def columns(self) -> list[str]:
        """The phenotypes that have a part."""
        return [self.target, *self.covariates, *self.categorical, *filter(None, [self.groups])]


class TableCohortOptions(CohortOptions):
    """The same for a study with no maps, in which the covariates are the predictors."""

    phenotypes: Paths = argument("CSV, TSV, xlsx, Stata or SPSS. Several are joined.", "FILE")
    covariates: Names = required("The columns to predict it from.", "A,B")


class ScreenCohortOptions(Options):
    """The phenotypes that all the targets of a screen share."""

    phenotypes: Paths = _ANY_PHENOTYPES
    covariates: Names = _COVARIATES
    categorical: Names = _CATEGORICAL
    groups: str | None = flag(
        "Families or sites. The permutations respect them, and no fold splits one.",
        "COLUMN",
        _SCORES,
    )

    @property
    def columns(self) -> list[str]:
        """The phenotypes that have a part, other than the targets."""
        return [*self.covariates, *self.categorical, *filter(None, [self.groups])]


class ScoreOptions(Options):
    cv: int | None = flag("Folds; 5 by default, and 0 skips them.", "K", _SCORES, min=0)
    repeats: int | None = flag("1 by default; 50 with --train-size.", "N", _SCORES, min=1)
    train_size: int | None = flag("Train on N subjects, and test on the rest.", "N", _SCORES)
    permutations: int = flag("For a permutation test; 999 is usual.", "N", _SCORES, 0, min=0)
    refit_permutations: bool = flag(
        "Test the multiscale model by its cross-validated score, as the others are. It is slow.",
        None,
        _SCORES,
        False,
    )


class LayoutOptions(Options):
    layout: Literal["surface", "flat", "voxel", "centroid"] | None = flag(
        "By default what suits the maps. PARAFAC takes flat or voxel.", panel=POINTS
    )
    size: tuple[int, ...] | None = flag("For flat; 69x180 by default.", "ROWSxCOLUMNS", POINTS)
    resolution: float | None = flag("For voxel; 4 by default.", "MM", POINTS)


class ModelOptions(Options):
    covariate_model: Literal["monomer", "linear"] | None = flag(
        "Whether numbers may act along curves, as by default, or only linearly.", panel=MODEL
    )
    model: ModelName = flag(_describe_models(), panel=MODEL, default=BRAIN_MODELS[0].name)
    points: LayoutOptions = LayoutOptions()
    flags: BrainModelFlags = BrainModelFlags()
    link: Link | None = _LINK


class SamplingOptions(Options):
    chains: int | None = flag("4 by default.", "N", MODEL, min=1)
    draws: int | None = flag("For each chain; by default enough.", "N", MODEL, min=8)
    seed: int = _SEED
    jobs: int = _JOBS
    scheduler: str | None = _SCHEDULER


class FolderOptions(Options):
    out: Path = required("The result folder.", "DIR")
    overwrite: bool = _OVERWRITE


class FitOptions(Options):
    """Fit and cross-validate a model of a phenotype, and write a result folder with a report."""

    maps: StudyMapOptions
    cohort: CohortOptions
    tables: TableOptions = TableOptions()
    scores: ScoreOptions = ScoreOptions()
    model: ModelOptions = ModelOptions()
    sampling: SamplingOptions
    folder: FolderOptions


class ScreenOptions(Options):
    """Test which of many phenotypes the maps predict, with corrected p values and a report."""

    maps: StudyMapOptions
    targets: Names = required("Columns, or quoted patterns such as 'Cog*'.", "A,B")
    cohort: ScreenCohortOptions = ScreenCohortOptions()
    tables: TableOptions = TableOptions()
    covariate_model: Literal["spline", "linear"] = flag(
        "Whether numbers may act along curves, or only linearly.", panel=MODEL, default="spline"
    )
    permutations: int = flag("All targets share them.", "N", _SCORES, 4999, min=1)
    cv: int = flag("Folds for the scores; 0 skips them.", "K", _SCORES, 5, min=0)
    seed: int = _SEED
    jobs: int = _JOBS
    scheduler: str | None = _SCHEDULER
    folder: FolderOptions


class PhenotypesOptions(Options):
    """Find how phenotypes act on another, along curves and with no brain (MONOMER)."""

    cohort: TableCohortOptions
    tables: TableOptions = TableOptions()
    scores: ScoreOptions
    link: Link | None = _LINK
    sampling: SamplingOptions
    flags: MonomerFlags
    folder: FolderOptions


class BoldOptions(Options):
    """The arguments of `load_run`."""

    bold: list[Path] = argument("One subject's preprocessed runs, as 4D NIfTI.", "BOLD...")
    events: Paths = required(
        "BIDS: onset, duration and trial_type. Repeat it for each run, or quote a path with *.",
        "FILE",
    )
    conditions: Names = flag("The trial types to map; the rest are adjusted for.", "A,B", None, ())
    contrasts: list[str] | None = flag(
        "Such as 'house - face', to map in their place. It may be repeated.",
        "[NAME=]EXPRESSION",
        spelling="--contrast",
    )
    confounds: Paths = flag("A row for each volume, and a file for each run.", "FILE", default=())
    confound_columns: Names = flag(
        "By default fMRIPrep's motion, or else every column.", "A,B", default=()
    )
    mask: Path | None = flag("The voxels to use.", "FILE")
    tr: float | None = flag("By default the sidecar's or the header's.", "SECONDS")
    hrf: Literal["glover", "spm"] = flag("The response's shape.", panel=MODEL, default="glover")
    high_pass: float = flag("Slower drift is removed.", "HZ", MODEL, 0.01)
    percent: bool = flag("Give effects in percent of each voxel's mean.", None, MODEL, False)


class ActivationOptions(Options):
    """Map which voxels a task activates in one subject, with no smoothing to choose."""

    run: BoldOptions
    no_smooth: bool = flag("Fit the published low-rank maps, with no field.", None, MODEL, False)
    rank: int | None = flag("By default enough.", "N", MODEL, min=1)
    moves: int | None = flag("In each run; by default enough.", "N", MODEL, min=10)
    sampling: SamplingOptions
    folder: FolderOptions


class RunOptions(Options):
    """Which runs `compute_contrasts` reads."""

    runs: Path = argument("An HCP folder, or fMRIPrep's derivatives.", "RUNS")
    task: str | None = flag("Such as social. It is not needed if there is only one.", "NAME")
    space: str | None = flag(
        "surface, volume, or as MNI152NLin6Asym_res-2. By default CIFTI, GIFTI, then NIfTI.",
        "NAME",
        _RUNS,
    )
    registration: str | None = flag("For HCP; MSMAll if present, or MSMSulc.", "NAME", _RUNS)
    processing: str | None = flag(
        "HCP's processing string or none, by default the most cleaned; or fMRIPrep's desc.",
        "NAME",
        _RUNS,
    )
    bids: Path | None = flag("The raw dataset, if its events are not found.", "DIR", _RUNS)
    combine_sessions: bool = flag("Make one map of a subject's sessions.", None, _RUNS, False)


class FirstLevelOptions(Options):
    """The model of `compute_contrasts`."""

    contrasts: list[str] | None = flag(
        "HCP's name, as TOM-RANDOM, or an expression, as 'mental - rnd'. It may be repeated. By "
        "default all of HCP's, or each trial type.",
        "[NAME=]EXPRESSION",
        spelling="--contrast",
    )
    design: str | None = flag("For HCP: an .fsf file, or a name in the runs' own.", "FILE", MODEL)
    conditions: Names = flag("The only EV files or trial types to model.", "A,B", MODEL, ())
    confound_columns: tuple[str, ...] | None = flag(
        "For fMRIPrep; by default motion and flagged volumes. It may be none.", "A,B", MODEL
    )
    hrf: Literal["glover", "spm", "glover+derivative", "spm+derivative"] | None = flag(
        "By default glover, or for HCP spm with the design's derivatives.", "NAME", MODEL
    )
    high_pass: float | None = flag("By default 0.01, or for HCP the design's.", "HZ", MODEL, min=0)
    tr: float | None = flag("By default the sidecar's or the header's.", "SECONDS", MODEL)
    slice_time_ref: float | None = flag(
        "When in its TR a volume counts as taken; by default from the sidecars.", "0..1", MODEL
    )


class ContrastsOptions(Options):
    """Make each subject's contrast maps from HCP's or fMRIPrep's runs, for fit to read."""

    runs: RunOptions
    model: FirstLevelOptions
    no_percent: bool = flag("Give effects in the image's units.", None, MODEL, False)
    out: Path = required("The folder of maps. The same command resumes it.", "DIR")
    overwrite: bool = flag("Replace maps that were made with other settings.", default=False)
    jobs: int = _JOBS
    scheduler: str | None = _SCHEDULER


class ConnectomeOptions(Options):
    """Find which nodes of a connectome relate to a phenotype."""

    matrices: str = argument(
        "A path with {subject} in it, to pconn, text, .npy or .mat matrices; or one .npz, .npy or "
        ".mat file that stacks them.",
        "MATRICES",
    )
    phenotypes: Paths = _PHENOTYPES
    predictors: Names = required("The phenotypes to map.", "A,B")
    atlas: str | None = flag("To draw the nodes on. By default none.", "NAME|FILE")
    subjects: Path | None = flag("A stack's subject IDs, one on each line.", "FILE")
    nodes: Path | None = flag("The nodes' names, in one row or one column.", "FILE")
    node_order: Literal["labels", "left-first"] | None = flag(
        "How nodes without names follow the atlas: by label number, or with the left side first."
    )
    covariates: Names = flag("To adjust for.", "A,B", MODEL, ())
    categorical: Names = _CATEGORICAL
    tables: TableOptions = TableOptions()
    rank: int | None = flag("6 by default.", "N", MODEL, min=1)
    moves: int | None = flag("Pool runs this long, in place of chains.", "N", MODEL, min=10)
    sampling: SamplingOptions
    folder: FolderOptions


class DemoOptions(Options):
    """Simulate a cohort, fit it, and show the planted effects beside the findings."""

    atlas: str = flag("As for fit.", "NAME|FILE", default="glasser360")
    out: Path = flag("The result folder.", "DIR", default=Path("demo"))
    subjects: int = flag("Cohort size.", "N", default=300, min=20, max=5000)
    seed: int = _SEED
    overwrite: bool = _OVERWRITE


class PredictOptions(Options):
    __doc__ = f"Predict new subjects from a result folder, with {INTERVAL} intervals."

    folder: Path = argument("A result folder of fit or phenotypes.", "DIR")
    maps: list[str] = _MAPS
    out: Path = _OUT_TABLE
    phenotypes: Paths = flag("The columns that a parcel table lacks.", "FILE", default=())
    target: str | None = flag("Score the predictions against this column.", "COLUMN", _SCORES)
    groups: str | None = flag(
        "Families or sites, for the scores' intervals. By default the column of the fit.",
        "COLUMN",
        _SCORES,
    )
    shared_ids: Literal["same", "different"] | None = flag(
        "Whether subjects whose IDs are in the fit too are the same people, who are not scored.",
        panel=_SCORES,
    )
    tables: TableOptions = TableOptions()
    atlas: Repeated = flag(f"The label file of the fit, if it has moved. {_FOR_ONE}", "FILE")
    map_name: Repeated = flag(f"{_MAP_HELP} {_FOR_ONE}", "NAME", spelling="--map")
    mask: Repeated = _MASKS
    subjects: Repeated = _SUBJECT_LISTS
    overwrite: bool = _REPLACE


class ParcellateOptions(Options):
    """Write each subject's mean in each parcel."""

    maps: MapOptions
    tables: TableOptions = TableOptions()
    out: Path = _OUT_TABLE
    overwrite: bool = flag("Replace a file that has other content.", default=False)


class PlotOptions(Options):
    """Draw parcel values, a dense map or a fit's findings on the brain."""

    values: Path = argument(
        "A table of parcels and values, regions.tsv, associations.tsv, a surface map, or a result "
        "folder.",
        "VALUES",
    )
    out: Path = required("A .png, .svg or .pdf file.", "FILE")
    atlas: str | None = _ATLAS
    hierarchy: Path | None = _HIERARCHY
    column: str | None = flag("Draw only this column.", "NAME")
    map_name: str | None = flag("One of a table's measures or maps.", "NAME", spelling="--map")
    tables: TableOptions = TableOptions()
    surface: Literal["inflated", "flat", "slices"] | None = flag(
        "By default inflated, or slices for a volume atlas."
    )
    views: tuple[str, ...] | None = flag(
        "Of lateral, medial, dorsal, ventral, anterior, posterior and flat; left-lateral is one "
        "hemisphere, and 30:150 an elevation and an azimuth.",
        "A,B",
    )
    cmap: str | None = flag("One of matplotlib's or nilearn's colour maps.", "NAME")
    threshold: str | None = flag("Leave smaller values uncoloured; as 2.3 or 95%.", "SIZE")
    labels: tuple[str, ...] | None = flag(
        "The regions to name, each as REGION or REGION=TEXT, or how many of the strongest.", "A,B"
    )
    limits: tuple[float, float] | None = flag(
        "Of the colours; by default centred on zero.", "LOW HIGH"
    )
    label: str | None = flag("For the colour bars.", "TEXT")
    title: str | None = flag("Above the figure.", "TEXT")
    no_caption: bool = flag("Leave out the caption.", default=False)
    no_colorbar: bool = flag("Leave out the colour bars.", default=False)
    width: float = flag("Of the figure, in mm.", "MM", default=180.0)
    dpi: int | None = flag("Dots an inch; 300 by default.", "N", min=30, max=1200)
    overwrite: bool = _REPLACE


class AtlasesOptions(Options):
    """List the atlases that load by name."""


# The command NAME runs `run_NAME` of `study/commands/NAME.py`.
COMMANDS = {
    "demo": DemoOptions,
    "contrasts": ContrastsOptions,
    "fit": FitOptions,
    "screen": ScreenOptions,
    "phenotypes": PhenotypesOptions,
    "activation": ActivationOptions,
    "connectome": ConnectomeOptions,
    "predict": PredictOptions,
    "parcellate": ParcellateOptions,
    "plot": PlotOptions,
    "atlases": AtlasesOptions,
}
