"""What all spellings of one parcel's name have in common."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from neuromultiscale.hierarchy import side_of_word

# R puts an X before a digit, and a spreadsheet a quote before what could be a formula.
_ESCAPE = re.compile(r"^(X(?=\d)|'(?=[-=+@]))")
_DECORATION = re.compile(r"(?i)^(ctx|fs|cifti_structure)[\W_]|[\W_]roi$|\d+networks(?=[\W_])")
_NETWORKS = re.compile(r"(?i)\d+networks")
_JOINED_SIDE = re.compile(r"^(Left|Right)(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
_BREAK = re.compile(r"(?<!\d)_|_(?!\d)")  # Those between digits count, since 1_12 is not 11_2.

# ENIGMA joins these to the letter of a side, as in `Lthal`.
_ENIGMA = {
    "accumb": "accumbens",
    "amyg": "amygdala",
    "caud": "caudate",
    "hippo": "hippocampus",
    "pal": "pallidum",
    "put": "putamen",
    "thal": "thalamus",
}
# FreeSurfer's releases, CIFTI and HCP's tables have these names for the same structures.
_SYNONYMS = {
    "accumbensarea": "accumbens",
    "cerebellum": "cerebellumcortex",
    "cerebellumcort": "cerebellumcortex",
    "diencephalonventral": "ventraldc",
    "hippo": "hippocampus",
    "thalamusproper": "thalamus",
    "ventdc": "ventraldc",
}
_CACHED = 2**15


@lru_cache(maxsize=_CACHED)
def plain_name(name: str) -> str:
    """Remove letter case from a name, and what R and spreadsheets do to names."""
    return re.sub(r"[\W_]", "_", _ESCAPE.sub("", name.strip())).casefold()


def _split_side(words: list[str]) -> tuple[str, list[str]]:
    """Return the side and the other words. A lone letter may mean lateral or rostral instead."""
    named = [word for word in words if len(word) > 1 and side_of_word(word)]
    sides = set(map(side_of_word, named))
    rest = [word for word in words if word not in named]
    if len(sides) > 1:
        return "", words
    if sides:
        # FreeSurfer puts its own side before a name that has one, as in `lh_L_V1`.
        is_repeated = len(named[0]) == 2 and rest[:1] == list(sides)
        return sides.pop(), rest[1:] if is_repeated else rest
    if words and side_of_word(words[0]):
        return side_of_word(words[0]), words[1:]
    if words[-1:] in (["L"], ["R"]):
        return words[-1], words[:-1]
    return "", words


@lru_cache(maxsize=_CACHED)
def _cased_key(name: str) -> str:
    name = _ESCAPE.sub("", name.strip())
    if side_of_word(name[:1]) and name[1:].casefold() in _ENIGMA:
        name = f"{name[0]}_{_ENIGMA[name[1:].casefold()]}"
    words = _WORD.findall(_JOINED_SIDE.sub(r"\1_", _DECORATION.sub("", name)))
    side, words = _split_side([word for word in words if word.casefold() != "and"])
    stem = _BREAK.sub("", "_".join(words))
    return f"{side}:{_SYNONYMS.get(stem.casefold(), stem)}"


def parcel_key(name: str) -> str:
    """`lh_G&S_subcentral`, `ctx-lh-G_and_S_subcentral` and the like become `l:gssubcentral`."""
    return _cased_key(name).casefold()


def side_of(name: str) -> str:
    """Return `L` or `R`, or an empty string if the name has no side."""
    return _cased_key(name).partition(":")[0]


def _networks_differ(name: str, known: str) -> bool:
    """Schaefer's `7Networks`, `17Networks` and Kong's `17networks` reuse names for other places."""
    ours = _NETWORKS.search(name)
    theirs = _NETWORKS.search(known)
    if not ours or not theirs:
        return False
    if any(each.islower() or each.isupper() for each in (name, known)):
        return ours[0].casefold() != theirs[0].casefold()
    return ours[0] != theirs[0]


def _capitals_differ(name: str, known: str) -> bool:
    """Tools add capitals or drop them, but move none. Glasser's `PGp` is not Tian's `pGP`."""
    pairs = zip(_cased_key(name), _cased_key(known), strict=False)
    return (
        len({ours.isupper() for ours, theirs in pairs if ours == theirs.swapcase() != theirs}) > 1
    )


class NameIndex:
    """Look up names among known ones, in forms that keep less and less of their spelling.

    A form that two known names share finds neither, so the two are never confused.
    """

    _FORMS: tuple[Callable[[str], str], ...] = (str, plain_name, _cased_key, parcel_key)

    def __init__(self, known: Iterable[str], aliases: Mapping[str, str] | None = None):
        own = {name: name for name in known}
        spellings = {alias: name for alias, name in (aliases or {}).items() if name in own} | own
        self._meanings: list[dict[str, str | None]] = []
        for form in self._FORMS:
            meanings: dict[str, str | None] = {}
            for spelling, name in spellings.items():
                key = form(spelling)
                meanings[key] = name if meanings.get(key, name) == name else None
            self._meanings.append(meanings)

    def find(self, name: str) -> str | None:
        """Return the one known name that a name means, or None."""
        for form, meanings in zip(self._FORMS, self._meanings, strict=True):
            known = meanings.get(form(name))
            if known is None or _networks_differ(name, known):
                continue
            if form is not parcel_key or not _capitals_differ(name, known):
                return known
        return None
