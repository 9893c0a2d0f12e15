"""What a study must know of each model of a target. A new model needs only an entry here.

`--help` reads this file, so it imports nothing heavy. Classes and functions are given by name, and
`resolve` imports them when a command runs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

# These are headings in `--help`.
MODEL = "Model"
POINTS = "Voronoi and PARAFAC models"


def resolve(name: str) -> Callable[..., Any]:
    """Import one of the package's public names, or any `module:name` inside the package."""
    return resolve_name(f"neuromultiscale.{name}" if ":" in name else f"neuromultiscale:{name}")


class ModelFlag(NamedTuple):
    """A flag that sets a parameter of the estimators. Models may share one."""

    name: str
    parameter: str
    type: Any
    help: str
    metavar: str | None = None
    panel: str = MODEL
    minimum: int | None = None


@dataclass(frozen=True)
class ModelSpec:
    """How the commands fit one model, and what they write of it.

    The defaults suit any model that follows the `MapModel` protocol and runs Markov chains.

    Attributes
    ----------
    name : str
        The value of `--model`, which is also the estimators' `model_name`.
    regressor, classifier : str
        The estimators of a continuous target, and of classes.
    purpose : str
        Its clause in the help of `--model`.
    method : str
        It completes "We fitted a Bayesian ..." in the report.
    features : {"parcels", "points", "grid", "covariates"}
        What the estimators are given. Parcel means come with `hierarchy=`. Points come with
        `regions=` and their coordinates as `coords=`. A grid is points whose `coords=` are indices.
    takes_many_classes : bool
        Whether its classifier has `classes=` and `ordered=`, for over two classes.
    flags : tuple of ModelFlag
        The flags that not every model takes.
    figures : tuple of str
        The statistics of `plot_levels` to draw, besides the mean and the sign probability.
    columns : dict
        The meanings of those columns of `regions.tsv` that differ from the usual.
    references : tuple of str
        The works that the report lists for this model alone.
    findings : str
        A function from the fitted model to the lines that the command prints.
    results, report : str
        The functions that write the tables, maps and figures, and then the report.
    template : str
        The report's file in `report/templates`.
    methods : str
        A function from the study to the sentences of the methods paragraph.
    """

    name: str
    regressor: str
    classifier: str
    purpose: str = ""
    method: str = "regression"
    features: Literal["parcels", "points", "grid", "covariates"] = "parcels"
    takes_many_classes: bool = False
    flags: tuple[ModelFlag, ...] = ()
    figures: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    references: tuple[str, ...] = ()
    findings: str = "study.results.findings:describe_regions"
    results: str = "study.results.brain:write_map_results"
    report: str = "study.report.targets:write_map_report"
    template: str = "brain.html"
    methods: str = "study.report.methods:describe_map_model"

    @property
    def needs_layout(self) -> bool:
        return self.features in ("points", "grid")

    @property
    def flag_names(self) -> list[str]:
        """The flags that it takes, of those that not every model does."""
        of_layout = ["layout", "size", "resolution"] if self.needs_layout else []
        return of_layout + [flag.name for flag in self.flags]

    @property
    def inputs(self) -> str:
        """What it predicts from, in prose."""
        return "the covariates" if self.features == "covariates" else "the maps"

    @property
    def length_flags(self) -> str:
        """The flags to raise if the sampler has not converged, in prose."""
        return "--draws or --moves" if "moves" in self.flag_names else "--draws"


_MODULAR = "modular and multiscale regression (Peruzzi 2019)"
_PRIORS = Literal["spike-slab", "g", "conjugate"]
_INFERENCE_HELP = "For multiscale: all levels at once, as by default, or in turn (BM&Ms)."
_PRIOR_HELP = "It implies --inference modular, whose default is spike-slab."
_CELLS_HELP = "Voronoi cells at each level; 20,80,320 by default."
_MOVES_HELP = "Voronoi moves at each level; by default enough."
_CURVE_MOVES_HELP = "By default until the curves converge."

# These are the choices of `fit --model`, and the first is the default.
BRAIN_MODELS = (
    ModelSpec(
        name="multiscale",
        regressor="MultiscaleRegressor",
        classifier="MultiscaleClassifier",
        purpose="use the atlas's regions",
        method=_MODULAR,
        takes_many_classes=True,
        flags=(
            ModelFlag("inference", "inference", Literal["joint", "modular"], _INFERENCE_HELP),
            ModelFlag("prior", "prior", _PRIORS, _PRIOR_HELP),
        ),
        figures=("inclusion",),
        findings="study.results.findings:describe_multiscale_fit",
        results="study.results.multiscale:write_multiscale_results",
        template="multiscale.html",
        methods="study.report.methods:describe_multiscale",
    ),
    ModelSpec(
        name="voronoi",
        regressor="VoronoiRegressor",
        classifier="VoronoiClassifier",
        purpose="learn regions",
        method=_MODULAR,
        features="points",
        flags=(
            ModelFlag("cells", "n_cells", tuple[int, ...], _CELLS_HELP, "A,B", POINTS),
            ModelFlag("moves", "n_moves", int, _MOVES_HELP, "N", POINTS, minimum=100),
        ),
        figures=("boundary",),
        columns={
            "r_hat": "Its drift over the second half of the runs; at most 1.05 is good.",
            "ess": "The number of independent runs; at least 100 is good.",
        },
        results="study.results.brain:write_partition_results",
        template="partition.html",
        methods="study.report.methods:describe_voronoi",
    ),
    ModelSpec(
        name="parafac",
        regressor="ParafacRegressor",
        classifier="ParafacClassifier",
        purpose="fit a map of low rank",
        method="tensor regression (Guhaniyogi et al. 2017)",
        features="grid",
        flags=(ModelFlag("rank", "rank", int, "For PARAFAC; 10 by default.", "N", POINTS, 1),),
        references=(
            "Guhaniyogi R, Qamar S, Dunson DB (2017). Bayesian tensor regression. Journal of "
            "Machine Learning Research 18, 2733-2763.",
        ),
        methods="study.report.methods:describe_parafac",
    ),
)

# This is the model of the `phenotypes` command.
MONOMER = ModelSpec(
    name="monomer",
    regressor="MonomerRegressor",
    classifier="MonomerClassifier",
    features="covariates",
    flags=(ModelFlag("moves", "n_moves", int, _CURVE_MOVES_HELP, "N", minimum=60),),
    findings="study.results.findings:describe_changes",
    results="study.results.curves:write_curve_results",
    report="study.report.targets:write_curve_report",
    template="phenotypes.html",
    methods="study.report.methods:describe_monomer",
)
