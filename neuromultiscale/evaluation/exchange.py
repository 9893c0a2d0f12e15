"""Permutations that respect families, subjects and the categories of covariates.

These are the nested exchangeability blocks of Winkler et al. (2015). A cell holds the rows that
share every categorical covariate.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.models.core.nesting import Nesting
from neuromultiscale.models.design.categories import labels_of
from neuromultiscale.models.design.columns import column_of, is_numeric


def covariate_cells(X: Any, names: Sequence[str]) -> np.ndarray:
    """Number the rows that share every categorical covariate, since sites differ in spread too."""
    columns = [column_of(X, name) for name in names]
    labels = [labels_of(column) for column in columns if not is_numeric(column)]
    if not labels:
        return np.zeros(len(X), int)
    return np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()


def _block_kinds(blocks: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Give each row a number that is shared by all blocks with as many members of each kind."""
    ordered = members[np.lexsort((members, blocks))]
    make_ups = np.split(ordered, np.cumsum(np.bincount(blocks))[:-1])
    return pd.factorize(np.array([make_up.tobytes() for make_up in make_ups], object))[0][blocks]


class Blocks:
    """Which rows may trade places. It is worked out once, for any number of permutations.

    Whole groups of one make-up trade places, and so do a group's subjects of one make-up, and a
    subject's rows. No row leaves its cell.

    Attributes
    ----------
    pools
        It gives each row a number, which it shares with the rows whose place it can take.
    """

    def __init__(self, nesting: Nesting, cells: np.ndarray) -> None:
        self._nesting = nesting
        self._cells = cells
        self._subject_kinds = _block_kinds(nesting.subject, cells)
        self._group_kinds = _block_kinds(nesting.group, self._subject_kinds)
        self._places = self._sorted(nesting.group, nesting.subject, np.arange(len(cells)))
        kinds = np.column_stack([self._group_kinds, self._subject_kinds, cells])
        self.pools = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()

    def _sorted(self, groups: np.ndarray, subjects: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Order the rows by kind, and among blocks of one kind by these ranks."""
        return np.lexsort(
            (rows, self._cells, subjects, self._subject_kinds, groups, self._group_kinds)
        )

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Say which row's values each row gets. Every allowed permutation is equally likely."""
        groups, subjects = (rng.permutation(each.max() + 1)[each] for each in self._nesting)
        source = np.empty_like(self._places)
        source[self._places] = self._sorted(groups, subjects, rng.permutation(len(source)))
        return source

    def can_change(self, values: np.ndarray) -> bool:
        """Say whether any allowed permutation gives some row another of these (rows,) values."""
        return bool(pd.Series(values).groupby(self.pools).nunique().max() > 1)


def exchange(nesting: Nesting, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw one permutation of `Blocks`, which says whose map each row gets."""
    return Blocks(nesting, cells).draw(rng)
