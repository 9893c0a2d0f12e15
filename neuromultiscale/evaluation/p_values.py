"""P values from permutations, among which the data themselves count as one."""

import numpy as np

from neuromultiscale.models.core.validation import check_count

MOST_PERMUTATIONS = 100_000
_TIE = 1e-9  # A permutation that repeats the data may round differently.


def permutation_rng(n_permutations: int, random_state: int) -> np.random.Generator:
    """Check the settings of a test, and return the generator of its permutations."""
    check_count("n_permutations", n_permutations, 1, MOST_PERMUTATIONS)
    check_count("random_state", random_state, 0)
    return np.random.default_rng([random_state, 1])


def least_tie(observed: np.ndarray) -> np.ndarray:
    """Return the least statistic that counts as being as large as each of these."""
    return observed - _TIE * (1 + abs(observed))


def p_values(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Compare statistics of any shape with one (permutations,) null distribution."""
    n_below = np.searchsorted(np.sort(null), least_tie(observed))
    return (1 + len(null) - n_below) / (1 + len(null))
