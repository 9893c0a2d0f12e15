"""Temperature scaling (Guo et al. 2017) of the probabilities of classes that barely overlap.

Many boundaries separate such classes in the training subjects, and the posterior averages over
them all. Real classes lie in tighter clusters than that supposes, so it is too unsure.
"""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import entr
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold

from neuromultiscale.errors import InputError
from neuromultiscale.models.core.interfaces import MapModel
from neuromultiscale.models.core.nesting import Nesting
from neuromultiscale.models.core.outcomes import tempered

_FOLDS = 5
_TEMPERATURES = np.geomspace(1, 1 / 4, 15)
_LOG_PRIOR = -0.5 * (np.log(_TEMPERATURES) / 0.5) ** 2
_SEPARATED = 0.5  # The training subjects' log loss, over that of the classes' shares alone.
_LEAST_PROBABILITY = 1e-12


def _log_likelihood(probabilities: np.ndarray, classes: np.ndarray) -> float:
    return np.log(probabilities[np.arange(len(classes)), classes].clip(_LEAST_PROBABILITY)).sum()


def are_separated(probabilities: np.ndarray, classes: np.ndarray) -> bool:
    """Say whether the training subjects' (subjects, classes) probabilities leave little doubt."""
    of_shares = len(classes) * entr(np.bincount(classes) / len(classes)).sum()
    return bool(-_log_likelihood(probabilities, classes) < _SEPARATED * of_shares)


def learn_temperature(
    brief: MapModel, X: pd.DataFrame, classes: np.ndarray, nesting: Nesting
) -> float:
    """Choose it by cross-validating a brief model of numbered classes. No group is split.

    Folds that are too small to fit say nothing, and the prior then keeps the temperature at 1.
    """
    groups = nesting.independent_units()
    n_folds = min(_FOLDS, groups.max() + 1, np.bincount(classes).max())
    log_posterior = _LOG_PRIOR.copy()
    with warnings.catch_warnings(action="ignore"):  # The whole fit has reported on the data.
        folds = StratifiedGroupKFold(n_folds).split(X, classes, groups) if n_folds > 1 else []
        for train, test in folds:
            with suppress(InputError):
                model = clone(brief)
                model.fit(X.iloc[train], classes[train], nesting.take(train).as_groups())
                predicted = model.predict_expected(X.iloc[test])
                for index, temperature in enumerate(_TEMPERATURES):
                    scaled = tempered(predicted, temperature)
                    log_posterior[index] += _log_likelihood(scaled, classes[test])
    return float(_TEMPERATURES[log_posterior.argmax()])
