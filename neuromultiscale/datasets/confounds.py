"""Simulated cohorts in which the brain predicts nothing, though it seems to."""

import numpy as np
import pandas as pd

Sample = tuple[pd.DataFrame, np.ndarray, np.ndarray]
_PARCELS = [f"parcel{number}" for number in range(60)]
LEVELS = pd.DataFrame({"lobe": np.arange(60) // 10, "parcel": _PARCELS}, _PARCELS)


def _maps(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((n, 60)) + 0.7 * rng.standard_normal((n, 6)).repeat(10, axis=1)


def _follow(cause: np.ndarray, rng: np.random.Generator, **column: np.ndarray) -> Sample:
    """Make parcels, a number and a label that all follow one cause, and add a column to them."""
    n = len(cause)
    X = pd.DataFrame(_maps(n, rng) + np.outer(cause, rng.normal(0.5, 0.5, 60)), None, _PARCELS)
    label = (2 * cause > rng.logistic(size=n)).astype(int)
    return X.assign(**column), cause + 0.7 * rng.standard_normal(n), label


def confounded(seed: int, n: int = 200) -> Sample:
    """Simulate parcels with a column `confound`, and a number and a label that follow only it."""
    rng = np.random.default_rng(seed)
    confound = rng.standard_normal(n)
    return _follow(confound, rng, confound=confound)


def twins(seed: int, n_families: int = 100) -> Sample:
    """Simulate parcels, labels and families. Relatives share a label and most of their brain."""
    rng = np.random.default_rng(seed)
    family = np.repeat(np.arange(n_families), rng.choice([1, 2, 2, 2, 3], n_families))
    X = _maps(n_families, rng)[family] + 0.2 * _maps(len(family), rng)
    label = rng.permutation(np.arange(n_families) % 2)[family]
    return pd.DataFrame(X, None, _PARCELS), label, family


def u_shaped(seed: int, n: int = 200) -> Sample:
    """Simulate as `confounded` does, but with a column `age`, in which everything follows a U."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 80, n)
    return _follow(((age - 50) ** 2 - 300) / 268, rng, age=age)  # The U has mean 0 and SD 1.
