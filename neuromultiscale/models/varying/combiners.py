"""Four ways to turn the draws of several subsets' posteriors into draws of one."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from neuromultiscale.errors import InputError

Combiner = Callable[[Any], np.ndarray]
Average = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Of covariances, given their units.


def _checked(combine: Combiner) -> Combiner:
    """The function itself gets the draws on the last axis but one."""

    @wraps(combine)
    def checked(draws: Any) -> np.ndarray:
        shapes = {np.shape(subset) for subset in draws} if np.iterable(draws) else {()}
        if len(shapes) != 1 or () in shapes:
            raise InputError("Give each subset's draws in one shape: (draws, parameters).")
        draws = np.asarray(draws, float)
        values = draws[..., None] if draws.ndim == 2 else draws
        if values.shape[1] <= values.shape[-1] or not np.isfinite(values).all():
            raise InputError(
                "Each subset needs more draws than parameters, and none that is missing. The shape "
                f"is {draws.shape}, and must be (subsets, draws, parameters)."
            )
        combined = np.moveaxis(combine(np.ascontiguousarray(np.moveaxis(values, 1, -2))), -2, 0)
        return combined[:, 0] if draws.ndim == 2 else combined

    return checked


def _times(draws: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return draws * matrices if draws.shape[-1] == 1 else draws @ matrices


def _power(matrices: np.ndarray, exponent: float) -> np.ndarray:
    """Raise covariance matrices to a power. A direction with no variance keeps none."""
    values, vectors = np.linalg.eigh(matrices)
    varies = values > 1e-14 * values[..., -1:]
    return vectors * (varies * np.where(varies, values, 1) ** exponent)[..., None, :] @ vectors.mT


def _moments(draws: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each subset's mean, each parameter's unit, and in those, draws and covariances."""
    means = draws.mean(axis=-2, keepdims=True)
    units = np.ptp(draws, axis=-2, keepdims=True).mean(axis=0)
    centred = (draws - means) / np.where(units > 0, units, np.inf)
    return means, units, centred, centred.mT @ centred / (draws.shape[-2] - 1)


def _pooled(draws: np.ndarray, average: Average) -> np.ndarray:
    """Move every subset's draws to the mean of the means and an average of the covariances."""
    means, units, centred, covariances = _moments(draws)
    moved = _times(centred, _power(covariances, -0.5) @ _power(average(covariances, units), 0.5))
    return np.concatenate(moved, axis=-2) * units + means.mean(axis=0)


def _barycentre(covariances: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Its factor is the mean of theirs, each rotated to lie nearest to it in the user's units."""
    if ((units > 0) & (units < 1e-6 * units.max(axis=-1, keepdims=True))).any():
        raise InputError(
            "The parameters' spreads differ a millionfold, which is too much for a Wasserstein "
            "barycentre. Put them on like scales first."
        )
    factors = _power(covariances, 0.5)
    centre = _power(covariances.mean(axis=0), 0.5)
    for _ in range(200):
        left, _, right = np.linalg.svd(factors * units**2 @ centre)
        last = centre
        centre = (factors @ left @ right).mean(axis=0)
        if abs(centre @ centre.mT - last @ last.mT).max() < 1e-11:
            break
    return centre @ centre.mT


@_checked
def combine_amc(draws: Any) -> np.ndarray:
    """Combine subsets by aggregated Monte Carlo: the mean of their means and covariances.

    The subsets' likelihoods must have been tempered. All their draws are returned, in order.

    Parameters
    ----------
    draws : array of shape (n_subsets, n_draws, ..., n_parameters)
        Axes in between hold separate problems. A (n_subsets, n_draws) array is one parameter.

    Returns
    -------
    ndarray of shape (n_subsets * n_draws, ..., n_parameters)

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> draws = np.random.default_rng(0).normal([[1], [3]], 1, (2, 1000))
    >>> combined = nms.combine_amc(draws)
    >>> combined.shape, round(combined.mean())
    ((2000,), 2)
    """
    return _pooled(draws, lambda covariances, _: covariances.mean(axis=0))


@_checked
def combine_wasp(draws: Any) -> np.ndarray:
    """Combine subsets into the Wasserstein posterior.

    It is as `combine_amc`, with the barycentre of the covariances in place of their mean.

    Parameters
    ----------
    draws : array of shape (n_subsets, n_draws, ..., n_parameters)
        Axes in between hold separate problems. A (n_subsets, n_draws) array is one parameter.

    Returns
    -------
    ndarray of shape (n_subsets * n_draws, ..., n_parameters)

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> draws = np.random.default_rng(0).normal([[1], [3]], 1, (2, 1000))
    >>> combined = nms.combine_wasp(draws)
    >>> combined.shape, round(combined.mean())
    ((2000,), 2)
    """
    return _pooled(draws, _barycentre)


@_checked
def combine_pie(draws: Any) -> np.ndarray:
    """Combine subsets by posterior interval estimation: the mean of each parameter's quantiles.

    The subsets' likelihoods must have been tempered. Only the marginals are combined, so the
    draws take their order, and with it their dependence, from the first subset.

    Parameters
    ----------
    draws : array of shape (n_subsets, n_draws, ..., n_parameters)
        Axes in between hold separate problems. A (n_subsets, n_draws) array is one parameter.

    Returns
    -------
    ndarray of shape (n_draws, ..., n_parameters)

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> draws = np.random.default_rng(0).normal([[1], [3]], 1, (2, 1000))
    >>> combined = nms.combine_pie(draws)
    >>> combined.shape, round(combined.mean())
    ((1000,), 2)
    """
    ranks = draws[0].argsort(axis=-2, kind="stable").argsort(axis=-2)
    return np.take_along_axis(np.sort(draws, axis=-2).mean(axis=0), ranks, axis=-2)


@_checked
def combine_consensus(draws: Any) -> np.ndarray:
    """Combine subsets by consensus Monte Carlo: their nth draws, weighted by their precisions.

    It is for likelihoods that were not tempered, each with its share of the prior. Tempered draws
    must first be spread about their mean by the square root of the power.

    Parameters
    ----------
    draws : array of shape (n_subsets, n_draws, ..., n_parameters)
        Axes in between hold separate problems. A (n_subsets, n_draws) array is one parameter.

    Returns
    -------
    ndarray of shape (n_draws, ..., n_parameters)

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> draws = np.random.default_rng(0).normal([[1], [3]], 1, (2, 1000))
    >>> combined = nms.combine_consensus(draws)
    >>> combined.shape, round(combined.mean())
    ((1000,), 2)
    """
    means, units, centred, covariances = _moments(draws)
    precisions = _power(covariances, -1)
    middle = means.mean(axis=0)
    offsets = (means - middle) / np.where(units > 0, units, np.inf)
    total = _times(centred + offsets, precisions).sum(axis=0)
    return middle + units * _times(total, _power(precisions.sum(axis=0), -1))


COMBINERS = {
    "amc": combine_amc,
    "pie": combine_pie,
    "wasp": combine_wasp,
    "consensus": combine_consensus,
}
POOLING = ("amc", "wasp")  # These shift and scale each subset's draws, and keep them all.


def combine_tempered(draws: np.ndarray, method: str, powers: np.ndarray) -> np.ndarray:
    """Combine (subsets, draws, ..., parameters) draws, so that no parameter's unit matters."""
    if len(draws) == 1:
        return draws[0]
    scale = draws.std(axis=1).mean(axis=0)
    scale = np.where(scale > 0, scale, 1)
    if method == "consensus":
        means = draws.mean(axis=1, keepdims=True)
        draws = means + (draws - means) * np.sqrt(powers).reshape(-1, *[1] * (draws.ndim - 1))
    return COMBINERS[method](draws / scale) * scale
