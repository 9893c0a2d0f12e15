"""From a model file to the estimator that wrote it."""

from typing import Any

from neuromultiscale.errors import InputError
from neuromultiscale.files import PathLike
from neuromultiscale.models.free_knot import FreeKnotRegressor
from neuromultiscale.models.functional import FunctionalClassifier, FunctionalRegressor
from neuromultiscale.models.monomer import MonomerClassifier, MonomerRegressor
from neuromultiscale.models.multiscale import MultiscaleClassifier, MultiscaleRegressor
from neuromultiscale.models.network_response import NetworkResponseRegressor
from neuromultiscale.models.parafac import ParafacClassifier, ParafacRegressor
from neuromultiscale.models.storage import read_model
from neuromultiscale.models.tensor_response import TensorResponseRegressor
from neuromultiscale.models.varying_coefficient import VaryingCoefficientRegressor
from neuromultiscale.models.voronoi import VoronoiClassifier, VoronoiRegressor

_ESTIMATORS = {
    kind.__name__: kind
    for kind in (
        FreeKnotRegressor,
        FunctionalClassifier,
        FunctionalRegressor,
        MonomerClassifier,
        MonomerRegressor,
        MultiscaleClassifier,
        MultiscaleRegressor,
        NetworkResponseRegressor,
        ParafacClassifier,
        ParafacRegressor,
        TensorResponseRegressor,
        VaryingCoefficientRegressor,
        VoronoiClassifier,
        VoronoiRegressor,
    )
}


def load_model(path: PathLike) -> Any:
    """Open a file written by an estimator's `save`. It runs no code from the file."""
    stored = read_model(path)
    if stored.estimator not in _ESTIMATORS:
        raise InputError(
            f"{path} holds a {stored.estimator}, which this neuromultiscale does not have. "
            "Upgrade neuromultiscale."
        )
    model = _ESTIMATORS[stored.estimator](**stored.parameters)
    model._adopt(stored.posterior, stored.training)
    return model
