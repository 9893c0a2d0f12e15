"""Simulated cohorts in which the brain predicts nothing, though it seems to."""

import numpy as np
import pandas as pd

_PARCELS = [f"parcel{number}" for number in range(60)]
LEVELS = pd.DataFrame({"lobe": np.arange(60) // 10, "parcel": _PARCELS}, _PARCELS)


def _maps(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal((n, 60)) + 0.7 * rng.standard_normal((n, 6)).repeat(10, axis=1)


def confounded(seed: int, n: int = 200) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Parcels and a column `confound`; a number; and a label. Both depend on the confound alone."""
    rng = np.random.default_rng(seed)
    confound = rng.standard_normal(n)
    X = pd.DataFrame(_maps(n, rng) + np.outer(confound, rng.normal(0.5, 0.5, 60)), None, _PARCELS)
    label = (2 * confound > rng.logistic(size=n)).astype(int)
    return X.assign(confound=confound), confound + 0.7 * rng.standard_normal(n), label


def twins(seed: int, n_families: int = 100) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Parcels, labels and families. Relatives share a random label, and most of their brain."""
    rng = np.random.default_rng(seed)
    family = np.repeat(np.arange(n_families), rng.choice([1, 2, 2, 2, 3], n_families))
    X = _maps(n_families, rng)[family] + 0.2 * _maps(len(family), rng)
    label = rng.permutation(np.arange(n_families) % 2)[family]
    return pd.DataFrame(X, None, _PARCELS), label, family


def u_shaped(seed: int, n: int = 200) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """As `confounded`, but the column is `age`, and everything follows a U in it."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 80, n)
    bend = ((age - 50) ** 2 - 300) / 268  # Of mean 0 and SD 1.
    X = pd.DataFrame(_maps(n, rng) + np.outer(bend, rng.normal(0.5, 0.5, 60)), None, _PARCELS)
    label = (2 * bend > rng.logistic(size=n)).astype(int)
    return X.assign(age=age), bend + 0.7 * rng.standard_normal(n), label
