"""Which built-in atlas the names in a table come from."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.builtin import BUILTIN, NAMES_IN_BRIEF
from neuromultiscale.atlas.joining import join_atlases
from neuromultiscale.atlas.measures import is_headed_dkt, is_summary, measure_name
from neuromultiscale.atlas.naming import (
    LEAST_SHARE,
    Measures,
    choose_measure,
    count_like_schaefer,
    count_parcels,
    describe_measures,
    find_measures,
    schaefer_advice,
)
from neuromultiscale.atlas.spelling import plain_name, side_of
from neuromultiscale.errors import InputError, listing, report

_REMEDY = (
    "Give the atlas that made it with --atlas, as a name or a label file, or a table of its "
    "parcels with --hierarchy."
)


class Candidate(NamedTuple):
    """An atlas, and the names in a table that are its parcels."""

    atlas: Atlas
    measures: Measures

    @property
    def names(self) -> set[str]:
        return {match.name for matches in self.measures.values() for match in matches}

    @property
    def n_parcels(self) -> int:
        return max(map(count_parcels, self.measures.values()), default=0)

    @property
    def is_well_covered(self) -> bool:
        return self.n_parcels >= LEAST_SHARE * len(self.atlas.parcels)

    @property
    def is_spelled_alike(self) -> bool:
        return set(map(plain_name, self.names)) <= set(map(plain_name, self.atlas.parcels))

    @property
    def is_complete(self) -> bool:
        """Whether the table has every parcel of the hemispheres that it has any of."""
        sides = self.atlas.sides
        named = {sides[match.parcel] for matches in self.measures.values() for match in matches}
        return self.n_parcels == sum(side in named for side in sides.values())


def _candidates(names: Sequence[str]) -> list[Candidate]:
    """Schaefer's atlases are many and large, so those with too few parcels are not loaded."""
    n_schaefer = count_like_schaefer(names)
    sizes = {name: re.findall(r"(?<=schaefer)\d+", name) for name in BUILTIN}
    possible = [name for name, size in sizes.items() if not size or 0 < n_schaefer <= int(size[0])]
    if is_headed_dkt(names):
        possible.remove("desikan")
    atlases = (BUILTIN[name].load() for name in possible)
    candidates = (Candidate(atlas, find_measures(names, atlas)[0]) for atlas in atlases)
    return [candidate for candidate in candidates if candidate.measures]


def _best(candidates: Sequence[Candidate], source: object) -> Candidate:
    """Take the atlas that has the most of the names. Of several, the table must fill one."""
    most = max(candidate.n_parcels for candidate in candidates)
    tied = [candidate for candidate in candidates if candidate.n_parcels == most]
    best = tied if len(tied) == 1 else [candidate for candidate in tied if candidate.is_complete]
    if len(best) != 1:
        atlases = listing(candidate.atlas.name for candidate in tied)
        advice = schaefer_advice(tied[0].names)
        raise InputError(f"The names in {source} could be those of: {atlases}. {advice}{_REMEDY}")
    return best[0]


def _find_parts(names: Sequence[str], source: object) -> list[Candidate]:
    """Find a cortical atlas, a subcortical one, or both. Others, such as AAL, share a few names."""
    candidates = _candidates(names)
    kinds = [
        [each for each in candidates if BUILTIN[each.atlas.name].is_subcortical == is_subcortical]
        for is_subcortical in (False, True)
    ]
    kinds = [kind for kind in kinds if any(each.is_well_covered for each in kind)]
    # A few parcels tell their atlas only in its own spelling.
    exact = [each for each in candidates if each.is_spelled_alike]
    kinds = kinds or list(filter(None, [exact]))
    sided = {name for name in names if side_of(name) and not is_summary(name)}
    unknown = sided.difference(*(each.names for kind in kinds for each in kind))
    if not kinds or 2 * len(unknown) > len(sided):
        shown = listing([name for name in names if name in unknown] or names, 4)
        raise InputError(
            f"{source} names the parcels of no built-in atlas ({NAMES_IN_BRIEF}): it has {shown}. "
            f"{schaefer_advice(names)}{_REMEDY}"
        )
    return [_best(kind, source) for kind in kinds]


def recognise_atlas(
    names: Iterable[str], source: object, measure: str | None = None
) -> tuple[Atlas, set[str]]:
    """Return the atlas of one measure, and the names of the parcels of any that was left out.

    The cortex and the subcortex are joined if both have that measure.
    """
    parts = _find_parts(list(names), source)
    held = ", and ".join(describe_measures(part.measures, part.atlas) for part in parts)
    wanted = [part for part in parts if measure and measure_name(measure) in part.measures]
    first = (wanted or parts)[0]
    last = parts[-1]
    chosen = choose_measure(first.measures, measure, f"{source} holds {held}")
    if first is last:
        return first.atlas, parts[0].names - first.names
    if chosen in last.measures:
        return join_atlases(first.atlas, last.atlas), set()
    report(
        f"Left out the subcortex of {source}, which has another measure "
        f"({describe_measures(last.measures, last.atlas)}). Give --atlas {last.atlas.name} for it "
        f"alone, or --atlas {first.atlas.name}+{last.atlas.name} for both."
    )
    return first.atlas, last.names


def refuse_other_aparc(names: Sequence[str], atlas: Atlas, source: object) -> None:
    """DKT has all but three of Desikan's names in each hemisphere, and other borders."""
    ours = (atlas.parts or [atlas])[0]
    if not ours.is_builtin or ours.name not in ("desikan", "dkt"):
        return
    ours = BUILTIN[ours.name].load()  # A hierarchy may have left some of its parcels out.
    other = BUILTIN["dkt" if ours.name == "desikan" else "desikan"].load()
    given = Candidate(ours, find_measures(names, ours)[0])
    rival = Candidate(other, find_measures(names, other)[0])
    lacks_some = not ours.parcels.intersection(atlas.parcels).isin(other.parcels).all()
    is_dkt = lacks_some and rival.is_complete and rival.n_parcels == given.n_parcels
    is_other = rival.n_parcels > given.n_parcels or (is_dkt and bool(given.measures))
    if is_headed_dkt(names):
        is_other = ours.name == "desikan"
    if is_other:
        raise InputError(
            f"{source} has the parcels of {other.name}, whose borders differ from those of "
            f"{ours.name}: only desikan has bankssts, frontalpole and temporalpole. Use the atlas "
            "that made it. If parcels were dropped on purpose, put them back empty."
        )
