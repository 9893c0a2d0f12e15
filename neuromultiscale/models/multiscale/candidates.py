"""Where a focal effect may lie: on a region of any level, or on a region and its twin."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neuromultiscale.hierarchy import SIDE_WORD, side_of_word
from neuromultiscale.models.multiscale.levels import HierarchyLevel
from neuromultiscale.several_maps import in_map, split_name

_CANCELLED = 0.15  # The SD of two twins' sum, over that of one.
_MOST_SD_RATIO = 4.0
_COUNTER = re.compile(r"[\W_](\d+|[a-z])$")


def twin_pairs(names: Sequence[str]) -> list[tuple[int, int]]:
    """Find the positions of the left and right regions whose names differ only in their side.

    A name that ends in a running number or letter, such as `L_Default_3`, has no twin: each
    hemisphere was counted on its own, so `R_Default_3` lies somewhere else.
    """
    left: dict[tuple[str, str], int] = {}
    right: dict[tuple[str, str], int] = {}
    for index, name in enumerate(names):
        side = max(SIDE_WORD.finditer(name), key=lambda word: len(word[0]), default=None)
        if side and not _COUNTER.search(name, side.end()):
            rest = name[: side.start()], name[side.end() :]
            (left if side_of_word(side[0]) == "L" else right)[rest] = index
    return [(index, right[rest]) for rest, index in left.items() if rest in right]


class Candidates(NamedTuple):
    """They are sorted into strata: each level's single regions, and then its pairs of twins."""

    regions: sparse.csc_array  # (regions of all levels, candidates): 1 where it is or has one.
    level: np.ndarray  # Its index.
    is_bilateral: np.ndarray
    n_levels: int

    @property
    def starts(self) -> np.ndarray:
        """Where each stratum starts, and where the last ends."""
        sizes = np.bincount(2 * self.level + self.is_bilateral, minlength=2 * self.n_levels)
        return np.append(0, sizes.cumsum())

    @property
    def twin_regions(self) -> np.ndarray:
        """It is (pairs, 2), with the regions of each bilateral candidate."""
        return self.regions[:, self.is_bilateral].indices.reshape(-1, 2)

    @property
    def twin(self) -> np.ndarray:
        """The candidate that mirrors each single region, and for any other candidate, itself."""
        singles = np.flatnonzero(~self.is_bilateral)
        of_region = np.full(self.regions.shape[0], -1)
        of_region[self.regions.indices[self.regions.indptr[singles]]] = singles
        pairs = of_region[self.twin_regions]
        pairs = pairs[(pairs >= 0).all(axis=1)]
        twin = np.arange(len(self.level))
        twin[pairs] = pairs[:, ::-1]
        return twin


def _varying_pairs(level: HierarchyLevel, sums: np.ndarray, has_maps: bool) -> list[list[int]]:
    """Leave out twins that cancel, as the hemispheres do once the maps' mean is taken out.

    So too if one varies much more than the other, since their sum would then be that side alone.
    """
    names = level.regions.tolist()
    if has_maps:  # A map's own name may hold a side, as that of a movement of the left hand does.
        numbered = zip(level.map_number, names, strict=True)
        names = [in_map(str(number), split_name(name)[1]) for number, name in numbered]
    pairs = np.array(twin_pairs(names), int).reshape(-1, 2)
    left, right = pairs.T
    varies = (sums[:, left] + sums[:, right]).std(axis=0) > _CANCELLED * level.sd[left]
    is_balanced = abs(np.log(level.sd[left] / level.sd[right])) < np.log(_MOST_SD_RATIO)
    return pairs[varies & is_balanced].tolist()


def list_candidates(
    levels: Sequence[HierarchyLevel], sums: np.ndarray, has_maps: bool
) -> Candidates:
    """Of the regions that have the same parcels, only the one at the finest level is listed.

    `sums` is (subjects, regions of all levels), with the covariates regressed out.
    """
    by_parcels: dict[frozenset[int], tuple[int, bool, list[int]]] = {}
    n_regions = 0
    for number, level in enumerate(levels):
        indices = level.membership.indices.tolist()
        parcels = [indices[start:stop] for start, stop in pairwise(level.membership.indptr)]
        singles = [[index] for index in range(len(level.regions))]
        for members in [*singles, *_varying_pairs(level, sums[:, n_regions:], has_maps)]:
            inside = frozenset(parcel for index in members for parcel in parcels[index])
            by_parcels[inside] = number, len(members) > 1, [n_regions + i for i in members]
        n_regions += len(level.regions)
    listed = sorted(by_parcels.values())
    rows = [region for _, _, members in listed for region in members]
    columns = [column for column, (_, _, members) in enumerate(listed) for _ in members]
    regions = sparse.csc_array((np.ones(len(rows)), (rows, columns)), (n_regions, len(listed)))
    level_of, is_bilateral = np.reshape([each[:2] for each in listed], (-1, 2)).T
    return Candidates(regions, level_of.astype(int), is_bilateral.astype(bool), len(levels))
