"""Matching the parcel names in a user's table to an atlas's, in one measure."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.builtin import BUILTIN
from neuromultiscale.atlas.measures import (
    USUAL_MEASURES,
    implied_measure,
    is_summary,
    measure_name,
    split_measure,
)
from neuromultiscale.atlas.spelling import NameIndex, parcel_key, plain_name, side_of
from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.hierarchy import SIDE_NAMES
from neuromultiscale.io.tables import header_name

SCHAEFER = re.compile(
    r"\d+Networks_(?P<side>[LR]H)_(?P<network>[A-Za-z0-9]+)(?P<subnetwork>_\w+)?_\d+$"
)
# These are matched to plain names.
_LIKE_SCHAEFER = re.compile(
    r"(\d+networks_[lr]h|(^|_)[lr]h_(vis(cent|peri)?|sommot|dorsattn|salvent?attn|limbic|cont"
    r"|default|temppar)[abc]?)_(\w+?_)??\d+($|_)"
)
_KONG = re.compile(r"(^|_)[lr]h_(language|visual[abc]|salvenattn[ab])_")
# A table is of an atlas if it has this share of its parcels, which one hemisphere exceeds.
LEAST_SHARE = 1 / 3


class Match(NamedTuple):
    name: str
    spelling: str  # It is the name without its measure.
    parcel: str


# The matches of each measure. That of names which tell none is an empty string.
Measures = dict[str, list[Match]]


class Columns(NamedTuple):
    """The names that were taken for the parcels of an atlas."""

    parcels: dict[str, str]  # Each name has the atlas's name for it.
    measures: list[str]  # There is one for the atlas, or for each of two that are joined.
    others: list[str]  # These name parcels too, in other measures.


def repeated(names: Iterable[str]) -> list[str]:
    """Return the names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def is_like_schaefer(name: str) -> bool:
    return bool(_LIKE_SCHAEFER.search(plain_name(name)))


def count_like_schaefer(names: Iterable[str]) -> int:
    """Count the parcels that are named like Schaefer's, in however many measures."""
    found = filter(None, (_LIKE_SCHAEFER.search(plain_name(name)) for name in names))
    return len({match[0].strip("_") for match in found})


def _once_each(matches: Sequence[Match], source: object) -> dict[str, str]:
    twice = repeated(match.parcel for match in matches)
    if twice:
        names = listing(match.name for match in matches if match.parcel == twice[0])
        problem = f"{source} lists {listing(twice)} more than once (as in {names})."
        raise InputError(f"{problem} Keep one of each.")
    return {match.name: match.parcel for match in matches}


def match_regions(names: Iterable[str], regions: Iterable[str], source: object) -> dict[str, str]:
    """Map each of `names` that means one of the regions of a level to the one that it means."""
    index = NameIndex(regions)
    matches = [Match(name, name, index.find(name) or "") for name in names]
    return _once_each([match for match in matches if match.parcel], source)


def report_unmatched(names: Iterable[str], matched: dict[str, str], noun: str, where: str) -> None:
    """Tell the user which names matched nothing, and so were ignored."""
    extra = [name for name in names if name not in matched]
    if extra:
        report(f"Ignored {counted(len(extra), noun)} {where}: {listing(extra)}.")


def _find(names: Iterable[str], atlas: Atlas) -> Measures:
    """Parcels that a hierarchy leaves out are found too, so that none passes for another."""
    sided = {
        f"{side}_{parcel}": parcel
        for parcel, side in atlas.sides.items()
        if side in SIDE_NAMES and not side_of(parcel) and not parcel.isdecimal()
    }
    index = NameIndex([*atlas.parcel_of_key.values(), *atlas.parcels], sided | atlas.aliases)
    found: Measures = {}
    for name in names:
        for spelling, measure in split_measure(header_name(name)):
            parcel = index.find(spelling)
            # `Left-Cerebellum-White-Matter` is no measure of the cerebellum's cortex.
            if parcel is not None and (not measure or is_summary(spelling) or not is_summary(name)):
                found.setdefault(measure, []).append(Match(name, spelling, parcel))
                break
    return found


def count_parcels(matches: Iterable[Match]) -> int:
    return len({match.parcel for match in matches})


def _of_part(found: Measures, names: Sequence[str], part: Atlas, atlas: Atlas) -> Measures:
    """An unusual ending is a measure only if many parcels have it, unlike `head` or `tail`."""
    parcels = set(part.parcels.intersection(atlas.parcels))
    measures: Measures = {}
    for measure, everywhere in found.items():
        matches = [match for match in everywhere if match.parcel in parcels]
        is_usual = not measure or measure in USUAL_MEASURES
        if matches and (is_usual or count_parcels(matches) >= LEAST_SHARE * len(parcels)):
            measures[measure] = matches
    is_subcortical = part.is_builtin and BUILTIN[part.name].is_subcortical
    if list(measures) != [""]:
        return measures
    spellings = [match.spelling for match in measures[""]]
    return {implied_measure(spellings, names, is_subcortical): measures[""]}


def find_measures(names: Iterable[str], atlas: Atlas) -> list[Measures]:
    """Sort the names of parcels by measure, for the atlas or for each of two that are joined."""
    names = list(names)
    found = _find(names, atlas)
    return [_of_part(found, names, part, atlas) for part in atlas.parts or [atlas]]


def main_measures(measures: Measures) -> list[str]:
    """Leave out a measure of only a few parcels. The parcels' bare names come before any other."""
    counts = {measure: count_parcels(matches) for measure, matches in measures.items()}
    most = max(counts.values(), default=0)
    if counts.get("") == most:
        return [""]
    return [measure for measure, count in counts.items() if measure and 2 * count > most]


def describe_measures(measures: Measures, atlas: Atlas) -> str:
    """`thickness, area of desikan`."""
    return f"{listing((name or 'unnamed values' for name in measures), 12)} of {atlas.name}"


def choose_measure(measures: Measures, wanted: str | None, holds: str) -> str:
    """Return the measure that is wanted, or the only one. `holds` says what the table holds."""
    main = main_measures(measures)
    if wanted is None and len(main) > 1:
        example = "thickness" if "thickness" in main else main[0]
        raise InputError(
            f"{holds}. Measures are never mixed, so pick one, as in --map {example} (measure=)."
        )
    if wanted is None:
        return main[0]
    if measure_name(wanted) not in measures:
        remedy = "Pick one of those with" if any(measures) else "Leave out"
        raise InputError(f"{holds}, and no measure named {wanted!r}. {remedy} --map (measure=).")
    return measure_name(wanted)


def _stem(name: str) -> str:
    return parcel_key(name).rstrip("0123456789")


def schaefer_advice(names: Iterable[str]) -> str:
    """Say why names like Schaefer's may not be those of the atlas."""
    names = list(names)
    if any(_KONG.search(plain_name(name)) for name in names):
        return "It has Kong's names of 2022, which need the label file of that version. "
    if any(map(is_like_schaefer, names)):
        return "Schaefer's names differ between 7 and 17 networks, and changed in 2019. "
    return ""


def _refuse_other_resolution(
    names: list[str], matches: list[Match], atlas: Atlas, source: object
) -> None:
    """Schaefer's resolutions share names, as do atlases of `Parcel_N`, but not the parcels."""
    stems = {
        _stem(match.spelling)
        for match in matches
        if is_like_schaefer(match.parcel) or _stem(match.spelling) == ":parcel"
    }
    if not stems:
        return
    found = {match.parcel for match in matches}
    has_schaefer = any(map(is_like_schaefer, found))
    known = {match.name for each in _find(names, atlas).values() for match in each}
    extra = [
        name
        for name in names
        if name not in known
        and (
            (has_schaefer and is_like_schaefer(name))
            or any(_stem(spelling) in stems for spelling, _ in split_measure(name)[:2])
        )
        and re.search(r"\d", name)
    ]
    spellings = (*atlas.parcels, *atlas.aliases)
    expected = [atlas.aliases.get(name, name) for name in spellings if _stem(name) in stems]
    absent = [name for name in expected if name not in found and name in atlas.parcels]
    # Numbers that stop short are those of a smaller atlas, such as one of 300 beside Gordon's 333.
    stops_short = not has_schaefer and len(absent) > 5 and absent[-5:] == expected[-5:]
    if extra or stops_short or len(absent) > max(0.1 * len(expected), 5):
        sign = f"has {listing(extra, 3)}" if extra else f"lacks {counted(len(absent), 'parcel')}"
        raise InputError(
            f"{source} {sign}, so it seems to come from another resolution or atlas than "
            f"{atlas.name}, where the same names mean other places. {schaefer_advice(names)}Use "
            "the atlas that made it. If parcels were dropped on purpose, put them back empty."
        )


def _pick(measures: Measures, wanted: str | None, fitted: str, part: Atlas, source: object) -> str:
    """A table that names no measure may be of the fit's, and its values are judged later."""
    if not measures:
        return ""
    holds = f"{source} holds {describe_measures(measures, part)}"
    if not fitted:
        return choose_measure(measures, wanted, holds)
    if wanted is not None and measure_name(wanted) != fitted:
        raise InputError(f"The model was fitted on {fitted}, and not {wanted}. Leave out --map.")
    if fitted not in measures and main_measures(measures) != [""]:
        raise InputError(f"{holds}, and the model was fitted on {fitted}. Give a table of that.")
    return fitted if fitted in measures else ""


def _refuse_mixed_regions(atlas: Atlas, measures: list[str]) -> None:
    """A user's hierarchy may put the parcels of two joined atlases in one region."""
    coarsest = atlas.hierarchy.iloc[:, 0]
    is_cortical = coarsest.index.isin(atlas.parts[0].parcels)
    shared = sorted(set(coarsest[is_cortical]) & set(coarsest[~is_cortical]))
    if shared:
        mixed = " with ".join(measure or "another measure" for measure in measures)
        raise InputError(
            f"The hierarchy would sum {mixed} in {listing(shared)}. Give the subcortex regions "
            "of its own at every level."
        )


def pick_columns(
    names: Iterable[str],
    atlas: Atlas,
    source: object,
    measure: str | None = None,
    fitted: Sequence[str] = (),
) -> tuple[Columns, list[Match]]:
    """Take the names of one measure, which `fitted` gives for each part if a model needs it.

    Beside a cortex, the subcortex may have a measure of its own.
    """
    parts = atlas.parts or [atlas]
    found = find_measures(names, atlas)
    chosen: list[str] = []
    matches: list[Match] = []
    for index, (part, measures) in enumerate(zip(parts, found, strict=True)):
        wanted = measure
        if matches:
            wanted = chosen[0] if chosen[0] and chosen[0] in measures and not fitted else None
        needed = fitted[index] if index < len(fitted) else ""
        chosen.append(_pick(measures, wanted, needed, part, source))
        matches += measures.get(chosen[-1], [])
    if not all(found):
        chosen = [max(chosen)] * len(parts)  # A part that the table lacks adds no measure.
    parcels = _once_each(matches, source)
    named = (match.name for measures in found for each in measures.values() for match in each)
    others = [name for name in named if name not in parcels]
    return Columns(parcels, chosen, others), matches


def match_columns(
    names: Iterable[str],
    atlas: Atlas,
    source: object,
    measure: str | None = None,
    fitted: Sequence[str] = (),
) -> Columns:
    """Pick the columns of one measure, and refuse those that come from another atlas."""
    names = list(names)
    columns, matches = pick_columns(names, atlas, source, measure, fitted)
    if not matches:
        raise InputError(
            f"{source} names no parcel of {atlas.name}: it has {listing(names, 3)}, and the atlas "
            f"has {listing(atlas.parcels, 3)}. {schaefer_advice(names)}Give the atlas that made it "
            "with --atlas, or a table of its parcels with --hierarchy."
        )
    if atlas.sources:
        _refuse_other_resolution(names, matches, atlas, source)
    if len(set(columns.measures)) > 1:
        _refuse_mixed_regions(atlas, columns.measures)
    return columns


def match_parcels(names: Iterable[str], atlas: Atlas, source: object) -> dict[str, str]:
    """Map each of `names` that is a parcel of the atlas to the atlas's name for it."""
    return match_columns(names, atlas, source).parcels
