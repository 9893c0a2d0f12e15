"""Subject IDs, which every tool spells its own way."""

import re
from collections.abc import Iterable

import pandas as pd

from neuromultiscale.errors import InputError

WHOLE_NUMBER = re.compile(r"^0*(\d+)(?:[.,]0+)?$")  # Its group has only the digits that count.
_MARKED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,. '\u00a0\u202f]\d{3})+")


def plain_id(spelling: object) -> str:
    """`50772`, `0050772`, `50772.0` and `sub-0050772` all become `50772`."""
    name = re.sub(r"(?i)^sub-(?=.)", "", str(spelling).strip())
    number = WHOLE_NUMBER.fullmatch(name)
    if not number and _MARKED_THOUSANDS.fullmatch(name):
        return re.sub(r"\D", "", name)
    return number[1] if number else name


def subject_key(spelling: object) -> str:
    """Return what all spellings of one subject have in common."""
    return plain_id(spelling).casefold()


def subject_index(spellings: Iterable[object]) -> pd.Index:
    return pd.Index([plain_id(spelling) for spelling in spellings], name="subject")


def check_distinct(spellings: Iterable[str], source: object) -> None:
    """Refuse a subject who is listed twice, and two whose IDs would be taken for one."""
    seen: dict[str, str] = {}
    for spelling in spellings:
        key = subject_key(spelling)
        if seen.get(key) == spelling:
            raise InputError(f"Subject {spelling} appears twice in {source}. Keep one of the two.")
        if seen.setdefault(key, spelling) != spelling:
            raise InputError(
                f"Subjects {seen[key]} and {spelling} in {source} would be merged, since `sub-`, "
                "leading zeros and letter case do not count. Rename one, or keep only one."
            )
