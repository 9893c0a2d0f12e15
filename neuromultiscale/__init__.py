"""Whether brain maps predict a phenotype, where, and at what scale."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that `import neuromultiscale` and `--help` stay instant.
_HOMES = {
    "ConvergenceWarning": "models.inference.diagnostics",
    "DataWarning": "errors",
    "FreeKnotRegressor": "models.additive.free_knot",
    "FunctionalClassifier": "models.partition.estimators",
    "FunctionalRegressor": "models.partition.estimators",
    "InputError": "errors",
    "MonomerClassifier": "models.additive.monomer",
    "MonomerRegressor": "models.additive.monomer",
    "MultiscaleClassifier": "models.multiscale.estimators",
    "MultiscaleRegressor": "models.multiscale.estimators",
    "NetworkResponseRegressor": "models.response.network",
    "ParafacClassifier": "models.parafac.estimators",
    "ParafacRegressor": "models.parafac.estimators",
    "TensorResponseRegressor": "models.response.tensor",
    "VaryingCoefficientRegressor": "models.varying.estimator",
    "VoronoiClassifier": "models.partition.estimators",
    "VoronoiRegressor": "models.partition.estimators",
    "centroid_layout": "features.arrangements",
    "cluster": "parallel",
    "combine_amc": "models.varying.combiners",
    "combine_consensus": "models.varying.combiners",
    "combine_pie": "models.varying.combiners",
    "combine_wasp": "models.varying.combiners",
    "evaluate": "evaluation.cross_validation",
    "load_atlas": "atlas.loading",
    "load_connectomes": "io.connectomes",
    "load_hcp": "io.hcp",
    "load_hierarchy": "atlas.loading",
    "load_maps": "io.maps",
    "load_model": "models.core.loading",
    "load_parcel_table": "features.parcel_tables",
    "load_phenotypes": "io.subject_tables",
    "load_run": "features.runs",
    "parcellate": "features.parcels",
    "permutation_test": "evaluation.permutations",
    "plot_activation": "plotting.activation",
    "plot_covariates": "plotting.effects",
    "plot_curve": "plotting.curves",
    "plot_edges": "plotting.networks",
    "plot_effects": "plotting.effects",
    "plot_image": "plotting.images",
    "plot_intervals": "plotting.intervals",
    "plot_knots": "plotting.knots",
    "plot_levels": "plotting.levels",
    "plot_network": "plotting.networks",
    "plot_nodes": "plotting.networks",
    "plot_permutations": "plotting.scores",
    "plot_predictions": "plotting.scores",
    "plot_regions": "plotting.regions",
    "plot_resolutions": "plotting.effects",
    "plot_scores": "plotting.scores",
    "save_parcel_maps": "features.export",
    "simulate_hcp": "datasets.hcp",
    "tensorize": "features.tensors",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
