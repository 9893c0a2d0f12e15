"""Findings: small sets of correlated candidates, of which one surely has a focal effect."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from neuromultiscale.models.inference.summaries import interval, stratified_uniforms
from neuromultiscale.thresholds import SELECTION_THRESHOLD

LEAST_CORRELATION = 0.5
_N_SIZES = 4000
_LEAST_SEED = 0.02  # A search starts only from a candidate that is at least this likely.


class FocalDraws(NamedTuple):
    """All are (draws, candidates), and zero where a candidate has no effect.

    `mean` and `sd` are those of the normal posterior of `coef`, given where the effects are.
    """

    coef: np.ndarray
    mean: np.ndarray
    sd: np.ndarray


class Rival(NamedTuple):
    """One candidate of a finding. `sizes` is its effect's mean and bounds, as in the draws."""

    candidate: int
    sign: int
    share: float
    probability: float
    sizes: np.ndarray
    class_number: int = 0


class FindingRow(NamedTuple):
    """A row of `findings()`, which describes the columns."""

    finding: int
    level: str
    region: str
    bilateral: bool
    sign: int
    share: float
    probability: float
    effect: float
    lower: float
    upper: float


def _grow(seed: int, present: np.ndarray, counts: np.ndarray, columns: np.ndarray) -> list[int]:
    """Add whichever candidate covers the most remaining draws. Return nothing if that falls short.

    `present` is (draws, candidates), `counts` has its sums, and `columns` holds a unit vector for
    each candidate.
    """
    members = []
    allowed = np.arange(len(columns))
    uncovered = np.ones(len(present), bool)
    counts = counts.copy()
    most_uncovered = (1 - SELECTION_THRESHOLD) * len(present) + 1e-9
    best = seed
    while counts[best]:
        members.append(best)
        covered = uncovered & present[:, best]
        uncovered &= ~covered
        if uncovered.sum() <= most_uncovered:
            return members
        counts -= present[covered].sum(axis=0)
        allowed = allowed[columns[allowed] @ columns[best] >= LEAST_CORRELATION]
        if uncovered.sum() - counts[allowed].sum() > most_uncovered:
            break
        best = allowed[counts[allowed].argmax()]
    return []


def _pruned(members: list[int], present: np.ndarray) -> list[int]:
    """Drop any candidate that later ones made needless, the least likely first."""
    n_covering = present[:, members].sum(axis=1)
    for member in sorted(members, key=lambda member: present[:, member].sum()):
        without = n_covering - present[:, member]
        if (without > 0).mean() >= SELECTION_THRESHOLD:
            members.remove(member)
            n_covering = without
    return members


def _credible_sets(
    present: np.ndarray, columns: np.ndarray, is_bilateral: np.ndarray
) -> Iterator[list[int]]:
    """Yield sets, searching from the likeliest candidates first.

    They share no candidate, except that a pair of twins may be the rival of a region on each side.
    """
    present = present.copy()
    counts = present.sum(axis=0)
    probability = counts / len(present)
    is_listed = np.zeros(len(columns), bool)
    for seed in np.argsort(-probability, kind="stable")[: (probability >= _LEAST_SEED).sum()]:
        members = [] if is_listed[seed] else _pruned(_grow(seed, present, counts, columns), present)
        if members:
            is_one_sided = seed in members and not is_bilateral[seed]
            is_free = is_bilateral[members] & ~is_listed[members] & is_one_sided
            present[:, members] &= is_free
            counts[members] *= is_free
            is_listed[members] = True
            yield members


def _sizes(means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """Draw evenly from a mixture of normals that are cut off at zero.

    This gives an interval even to a rival that only a few draws have chosen.
    """
    each = np.linspace(0, len(means), _N_SIZES, endpoint=False).astype(int)
    log_tails = np.log(stratified_uniforms(_N_SIZES)) + log_ndtr(means[each] / sds[each])
    return means[each] - sds[each] * ndtri_exp(log_tails)


def _rivals(members: list[int], sign: int, draws: FocalDraws) -> list[Rival]:
    """Where several members have an effect in one draw, the largest is taken to be the one."""
    sizes = sign * draws.coef[:, members]
    holds = sizes.max(axis=1) > 0
    rivals = []
    for position, candidate in enumerate(members):
        is_it = holds & (sizes.argmax(axis=1) == position)
        effects = sign * _sizes(sign * draws.mean[is_it, candidate], draws.sd[is_it, candidate])
        effect = np.array([effects.mean(), *interval(effects)])
        share = float(is_it.sum() / holds.sum())
        rivals.append(Rival(candidate, sign, share, float(holds.mean()), effect))
    return sorted(rivals, key=lambda rival: -rival.share)


def _of_one_sign(
    sign: int, draws: FocalDraws, columns: np.ndarray, is_bilateral: np.ndarray
) -> list[list[Rival]]:
    sets = _credible_sets(sign * draws.coef > 0, columns, is_bilateral)
    return [_rivals(members, sign, draws) for members in sets]


def _between_classes(
    of_classes: Sequence[FocalDraws],
    pair: tuple[int, int],
    free: np.ndarray,
    columns: np.ndarray,
    is_bilateral: np.ndarray,
) -> list[list[Rival]]:
    """Find where the first class surely lies above the second, whichever of them stands apart.

    The rivals are then positive effects on the first, and negative effects on the second.
    """
    higher, lower = (FocalDraws(*(part[:, free] for part in of_classes[k])) for k in pair)
    negated = FocalDraws(-lower.coef, -lower.mean, lower.sd)
    both = FocalDraws(*map(np.hstack, zip(higher, negated, strict=True)))
    twice = np.tile(free, 2)

    def as_in_class(rival: Rival) -> Rival:
        if rival.candidate < len(free):
            return rival._replace(candidate=twice[rival.candidate], class_number=pair[0])
        sizes = -rival.sizes[[0, 2, 1]]
        return Rival(twice[rival.candidate], -1, rival.share, rival.probability, sizes, pair[1])

    findings = _of_one_sign(1, both, columns[twice], is_bilateral[twice])
    return [list(map(as_in_class, rivals)) for rivals in findings]


def find(
    of_classes: Sequence[FocalDraws], columns: np.ndarray, is_bilateral: np.ndarray
) -> list[list[Rival]]:
    """List the candidates of each finding, surest first.

    Each unordered class has its own draws. `columns` is (candidates, directions).
    """
    columns = columns / np.linalg.norm(columns, axis=1, keepdims=True)
    findings = [
        [rival._replace(class_number=number) for rival in rivals]
        for number, draws in enumerate(of_classes)
        for sign in (1, -1)
        for rivals in _of_one_sign(sign, draws, columns, is_bilateral)
    ]
    for pair in permutations(range(len(of_classes)), 2):
        listed = [rival.candidate for rivals in findings for rival in rivals]
        is_drawn = np.any([of_classes[k].coef.any(axis=0) for k in pair], axis=0)
        free = np.setdiff1d(np.flatnonzero(is_drawn), listed)
        findings += _between_classes(of_classes, pair, free, columns, is_bilateral)
    return sorted(findings, key=lambda rivals: (-rivals[0].probability, -abs(rivals[0].sizes[0])))
