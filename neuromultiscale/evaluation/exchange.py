"""Permutations that respect families, subjects and the categories of covariates.

These are the nested exchangeability blocks of Winkler et al. (2015). A cell holds the rows that
share every categorical covariate.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.models.core.nesting import Nesting
from neuromultiscale.models.design.categories import labels_of
from neuromultiscale.models.design.columns import column_of, is_numeric

MANY_ROWS = 5000
_VALUES_IN_CACHE = 2**18
_LEAST_BATCH = 256  # Each batch of permutations has to read all the maps.
_LARGE_GROUP = 10  # Such a group's rows have enough permutations among themselves.


def covariate_cells(X: Any, names: Sequence[str]) -> np.ndarray:
    """Number the rows that share every categorical covariate, since sites differ in spread too."""
    columns = [column_of(X, name) for name in names]
    labels = [labels_of(column) for column in columns if not is_numeric(column)]
    if not labels:
        return np.zeros(len(X), int)
    return np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()


def _block_kinds(blocks: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Give each row a number that is shared by all blocks with as many members of each kind."""
    ordered = members[np.lexsort((members, blocks))].tolist()
    bounds = [0, *np.bincount(blocks).cumsum().tolist()]
    make_ups = pd.Series([tuple(ordered[start:stop]) for start, stop in pairwise(bounds)])
    return pd.factorize(make_ups)[0][blocks]


class Tier(NamedTuple):
    """The groups, the subjects or the rows, as units that trade places.

    Attributes
    ----------
    units
        It has each row's unit.
    first_rows, parents, pools
        They have each unit's first row, the unit that holds it in the tier above, and a number
        that it shares with the units whose place it can take.
    """

    units: np.ndarray
    first_rows: np.ndarray
    parents: np.ndarray
    pools: np.ndarray

    def sources(self, row_sources: np.ndarray) -> np.ndarray:
        """Turn (permutations, rows) into (permutations, units)."""
        if np.array_equal(self.units, np.arange(len(self.units))):
            return row_sources
        return self.units[row_sources[:, self.first_rows]]

    def within_parents(self, sources: np.ndarray) -> np.ndarray:
        """Undo the parents' trades in (permutations, units), where a shuffle is left without them.

        Identical twins differ less than siblings do, in both the maps and the outcome. So the
        differences within one family cannot stand for another's.
        """
        sizes = np.bincount(self.parents)
        order = np.lexsort((self.pools, self.parents))
        starts = (sizes.cumsum() - sizes)[self.parents]
        places = np.argsort(order) - starts
        pool_parents = np.unique(self.parents * len(order) + self.pools) // len(order)
        shuffled = np.flatnonzero((sizes >= 2 * np.bincount(pool_parents))[self.parents])
        kept = sources.copy()
        kept[:, shuffled] = order[starts[shuffled] + places[sources[:, shuffled]]]
        return kept


def _tier(units: np.ndarray, parents: np.ndarray, pools: np.ndarray) -> Tier:
    first_rows = np.unique(units, return_index=True)[1]
    return Tier(units, first_rows, parents[first_rows], pd.factorize(pools[first_rows])[0])


def _repaired(
    tier: Tier, parent_sources: np.ndarray, wished: np.ndarray, ranks: np.ndarray
) -> np.ndarray:
    """Grant each allowed wish for a source, and share out the other sources in order of `ranks`.

    Both are (permutations, units), and a wish for a unit that is absent is -1.
    """
    n_pools = tier.pools.max() + 1
    offered = tier.parents * n_pools + tier.pools
    needed = parent_sources[:, tier.parents] * n_pools + tier.pools
    sources = np.where(offered[wished] == needed, wished, -1)
    is_free = np.ones((len(sources), len(offered) + 1), bool)  # The last column takes each -1.
    np.put_along_axis(is_free, sources, False, axis=1)
    permutation, place = np.nonzero(sources < 0)
    keys = permutation, needed[permutation, place], ranks[permutation, place]
    sizes = len(sources), offered.max() + 1, ranks.max() + 1
    places = np.ravel_multi_index(keys, sizes).argsort()  # It is much faster than lexsort.
    by_offer = np.argsort(offered, kind="stable")
    sources[permutation, place[places]] = by_offer[np.nonzero(is_free[:, by_offer])[1]]
    return sources


class Blocks:
    """Which rows may trade places. It is worked out once, for any number of permutations.

    Whole groups of one make-up trade places, and so do a group's subjects of one make-up, and a
    subject's rows. No row leaves its cell.

    Attributes
    ----------
    pools
        It gives each row a number, which it shares with the rows whose place it can take.
    tiers
        They are the groups, the subjects and the rows.
    """

    def __init__(self, nesting: Nesting, cells: np.ndarray) -> None:
        self.nesting = nesting
        self._cells = cells
        self._subject_kinds = _block_kinds(nesting.subject, cells)
        self._group_kinds = _block_kinds(nesting.group, self._subject_kinds)
        self._places = self._sorted(nesting.group, nesting.subject, np.arange(len(cells)))
        kinds = np.column_stack([self._group_kinds, self._subject_kinds, cells])
        self.pools = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
        group, subject = nesting
        self.tiers = [
            _tier(group, np.zeros_like(group), self._group_kinds),
            _tier(subject, group, self._group_kinds * len(cells) + self._subject_kinds),
            _tier(np.arange(len(cells)), subject, self.pools),
        ]

    def _sorted(self, groups: np.ndarray, subjects: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Order the rows by kind, and among blocks of one kind by these ranks."""
        keys = rows, self._cells, subjects, self._subject_kinds, groups, self._group_kinds
        largest = max(len(rows), self._cells.max())
        return np.lexsort(np.array(keys, np.min_scalar_type(largest)))  # Short integers sort fast.

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Say which row's values each row gets. Every allowed permutation is equally likely."""
        groups, subjects = (rng.permutation(each.max() + 1)[each] for each in self.nesting)
        source = np.empty_like(self._places)
        source[self._places] = self._sorted(groups, subjects, rng.permutation(len(source)))
        return source

    def draw_many(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, rows), each of which is distributed as `draw` is."""
        n_rows = len(self.pools)
        if len(self.tiers[0].pools) < n_rows:
            return np.array([self.draw(rng) for _ in range(count)], np.int32)
        # Each row is a group, so each pool is simply shuffled.
        by_pool = np.argsort(self.pools, kind="stable")
        sources = np.tile(by_pool, (count, 1))
        for pool in np.split(sources, np.bincount(self.pools).cumsum()[:-1], axis=1):
            rng.permuted(pool, axis=1, out=pool)
        return sources.take(np.argsort(by_pool), axis=1) if self.pools.any() else sources

    def draw_batches(
        self, count: int, n_columns: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Yield `count` permutations as (some, rows), for a statistic of so many columns.

        Shuffling many rows is slow. So each later batch is the first, followed by one new
        permutation. All are still uniformly drawn, and any two are independent.
        """
        n_rows = len(self.pools)
        size = max(_VALUES_IN_CACHE // max(n_rows, n_columns), _LEAST_BATCH)
        first = self.draw_many(min(size, count), rng)
        yield first
        for start in range(size, count, size):
            if n_rows < MANY_ROWS:
                yield self.draw_many(min(size, count - start), rng)
            else:
                yield self.draw(rng).take(first[: count - start])

    def take(self, rows: np.ndarray) -> "Blocks":
        """Return the blocks of some of the rows, which `follow` these."""
        return Blocks(self.nesting.take(rows), self.pools[rows])

    def follow(self, whole: "Blocks", rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """Adapt (permutations, all rows) of `whole` to these blocks, which are `whole.take(rows)`.

        A unit keeps its source if that is present and allowed. Every allowed permutation of the
        rows remains equally likely, since the repair treats the units of a pool alike.
        """
        adapted = np.zeros((len(sources), 1), int)
        for tier, whole_tier in zip(self.tiers, whole.tiers, strict=True):
            if len(tier.parents) == adapted.shape[1]:  # Each parent has one unit.
                adapted = np.argsort(tier.parents)[adapted[:, tier.parents]]
                continue
            first_rows = rows[tier.first_rows]
            renumbered = np.full(len(whole_tier.parents), -1)
            renumbered[whole_tier.units[first_rows]] = np.arange(len(first_rows))
            wished = whole_tier.units[sources[:, first_rows]]
            adapted = _repaired(tier, adapted, renumbered[wished], wished)
        return adapted

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows of large groups, where each row's group starts, and its place in that."""
        rows = pd.DataFrame({"place": np.argsort(self._places), "pool": self.pools})
        groups = rows.groupby(self.nesting.group)
        starts = groups["place"].transform("min").to_numpy()
        least = np.maximum(_LARGE_GROUP, 2 * groups["pool"].transform("nunique"))
        large = np.flatnonzero(groups["place"].transform("size") >= least)
        return large, starts, rows["place"].to_numpy() - starts

    def within_large_groups(self, sources: np.ndarray) -> np.ndarray:
        """Keep how (permutations, rows) shuffle each large group, but undo the trades of those.

        Differences within one site cannot stand for another's, if the sites differ in spread.
        """
        large, starts, places = self._layout
        kept = sources.copy()
        kept[:, large] = self._places[starts[large] + places[sources[:, large]]]
        return kept

    def clusters(self, tier: Tier) -> np.ndarray:
        """Number a tier's units by their small group, or else their small subject, or else alone.

        No two tiers share a number, unless their units are of one small group or subject.
        """
        n_rows = len(self.pools)
        depth = [each is tier for each in self.tiers].index(True)
        numbers = depth * n_rows + tier.units
        for outer in reversed(range(depth)):
            units = self.tiers[outer].units
            is_small = np.bincount(units)[units] < _LARGE_GROUP
            numbers = np.where(is_small, outer * n_rows + units, numbers)
        return numbers[tier.first_rows]

    def can_change(self, values: np.ndarray) -> bool:
        """Say whether any allowed permutation gives some row another of these (rows,) values."""
        return bool(pd.Series(values).groupby(self.pools).nunique().max() > 1)
