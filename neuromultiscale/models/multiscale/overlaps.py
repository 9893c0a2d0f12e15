"""Which candidates overlap a wider finding, so that their own effect is not the whole of it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.models.core.outcomes import CLASS
from neuromultiscale.thresholds import SELECTION_THRESHOLD


class _Candidate(NamedTuple):
    finding: int
    label: Hashable  # Of the class, if each has its own findings.
    share: float
    parcels: frozenset[int]
    n_rows: int

    def lies_under(self, other: "_Candidate") -> bool:
        """Effects on different classes do not add up, and nor do those of rivals."""
        return (
            other.finding != self.finding
            and other.label == self.label
            and len(other.parcels) >= len(self.parcels)
            and not other.parcels.isdisjoint(self.parcels)
        )


def _candidates(findings: pd.DataFrame, hierarchy: pd.DataFrame) -> Iterator[_Candidate]:
    regions = {level: column.to_numpy() for level, column in hierarchy.items()}
    rows = iter(findings.to_dict("records"))
    for row in rows:
        own = [row, next(rows)] if row["bilateral"] else [row]
        is_inside = np.any([regions[each["level"]] == each["region"] for each in own], axis=0)
        parcels = frozenset(np.flatnonzero(is_inside).tolist())
        yield _Candidate(row["finding"], row.get(CLASS), row["share"], parcels, len(own))


def overlaps_wider_finding(findings: pd.DataFrame, hierarchy: pd.DataFrame) -> list[bool]:
    """Say of each row whether its candidate shares parcels with another finding, at least as wide.

    That finding's overlapping candidates must together have more than a negligible share.
    """
    candidates = list(_candidates(findings, hierarchy))
    overlaps = []
    for candidate in candidates:
        shares: defaultdict[int, float] = defaultdict(float)
        for other in filter(candidate.lies_under, candidates):
            shares[other.finding] += other.share
        overlaps += [max(shares.values(), default=0) > 1 - SELECTION_THRESHOLD] * candidate.n_rows
    return overlaps
