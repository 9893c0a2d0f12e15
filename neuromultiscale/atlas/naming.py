"""Matching the parcel names in a user's table to an atlas's."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted, listing, report

SCHAEFER = re.compile(
    r"\d+Networks_(?P<side>[LR]H)_(?P<network>[A-Za-z0-9]+)(?P<subnetwork>_\w+)?_\d+$"
)


def repeated(names: Iterable[str]) -> list[str]:
    """Return the names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def _loosely(name: str) -> str:
    """Remove letter case from a name, and what R and spreadsheets do to names."""
    return re.sub(r"[\W_]", "_", re.sub(r"^(X(?=\d)|'(?=[-=+@]))", "", name.strip())).casefold()


def _stem(name: str) -> str:
    return _loosely(name).rstrip("0123456789")


def match_names(
    names: Iterable[str], known: Iterable[str], aliases: Mapping[str, str], source: object
) -> dict[str, str]:
    """Map each of `names` that means one of the `known` names to the one that it means."""
    exact = {name: name for name in known}
    exact = {alias: name for alias, name in aliases.items() if name in exact} | exact
    loose: dict[str, set[str]] = {}
    for spelling, name in exact.items():
        loose.setdefault(_loosely(spelling), set()).add(name)
    matched: list[tuple[str, str]] = []
    for name in names:
        meanings = {exact[name]} if name in exact else loose.get(_loosely(name), set())
        if len(meanings) == 1:
            matched.append((name, min(meanings)))
    twice = repeated(meaning for _, meaning in matched)
    if twice:
        raise InputError(f"{source} lists {listing(twice)} more than once. Keep one of each.")
    return dict(matched)


def report_unmatched(names: Iterable[str], matched: dict[str, str], noun: str, where: str) -> None:
    """Tell the user which names matched nothing, and so were ignored."""
    extra = [name for name in names if name not in matched]
    if extra:
        report(f"Ignored {counted(len(extra), noun)} {where}: {listing(extra)}.")


def _refuse_other_resolution(
    names: list[str], matched: dict[str, str], atlas: Atlas, source: object
) -> None:
    """Schaefer's resolutions share names, as do atlases of `Parcel_N`, but not the parcels."""
    stems = {_stem(n) for n, p in matched.items() if SCHAEFER.search(p) or _stem(n) == "parcel_"}
    found = set(matched.values())
    known = {*atlas.parcel_of_key.values(), *atlas.aliases}
    unmatched = [name for name in names if name not in matched]
    schaefer = [name for name in unmatched if re.search(SCHAEFER.pattern, _loosely(name), re.I)]
    has_schaefer = any(map(SCHAEFER.search, found))
    related = [n for n in unmatched if _stem(n) in stems or (has_schaefer and n in schaefer)]
    extra = [name for name in related if not match_names([name], known, {}, source)]
    spellings = (*atlas.parcels, *atlas.aliases)
    expected = [atlas.aliases.get(name, name) for name in spellings if _stem(name) in stems]
    absent = [name for name in expected if name not in found and name in atlas.parcels]
    if extra or len(absent) > max(0.1 * len(expected), 5):
        sign = f"has {listing(extra, 3)}" if extra else f"lacks {counted(len(absent), 'parcel')}"
        release = "Schaefer's names also changed in 2019. " if has_schaefer else ""
        raise InputError(
            f"{source} {sign}, so it seems to come from another resolution or atlas than "
            f"{atlas.name}, where the same names mean other places. {release}Use the atlas that "
            "made it. If parcels were dropped on purpose, put them back empty."
        )


def match_parcels(names: Iterable[str], atlas: Atlas, source: object) -> dict[str, str]:
    """Map each of `names` that is a parcel of the atlas to the atlas's name for it."""
    names = list(names)
    matched = match_names(names, atlas.parcels, atlas.aliases, source)
    if not matched:
        raise InputError(
            f"{source} names no parcel of {atlas.name}: it has {listing(names, 3)}, and the atlas "
            f"has {listing(atlas.parcels, 3)}. Give the atlas that made it with --atlas, or a "
            "table of its parcels with --hierarchy."
        )
    if atlas.sources:
        _refuse_other_resolution(names, matched, atlas, source)
    return matched
