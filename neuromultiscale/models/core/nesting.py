"""Which rows are of one subject, and which subjects are of one family or site."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.core.validation import check_subjects

SUBJECT_LEVEL = "subject"


class Nesting(NamedTuple):
    """Each row's group and subject, both numbered from 0.

    Without groups each subject is a group. Without sessions each row is a subject.
    """

    group: np.ndarray
    subject: np.ndarray

    def take(self, rows: np.ndarray) -> "Nesting":
        return Nesting(*(pd.factorize(numbers[rows])[0] for numbers in self))

    def independent_units(self) -> np.ndarray:
        """Return each row's group or, if there is only one group, its subject."""
        return self.group if self.group.any() else self.subject

    def as_groups(self) -> np.ndarray:
        """Return (rows, 2), which any `groups=` takes."""
        return np.column_stack(self)


def _numbered(labels: Any) -> np.ndarray:
    numbers = pd.factorize(pd.Series(labels))[0]
    if (numbers < 0).any():
        problem = f"The group is missing for {counted((numbers < 0).sum(), 'subject')}."
        raise InputError(f"{problem} Leave them out, or give each a group of its own.")
    return numbers


def _subjects_of_index(X: Any) -> pd.Index | None:
    """The readers index several rows a subject by `subject` and session."""
    index = getattr(X, "index", None)
    if isinstance(index, pd.MultiIndex) and SUBJECT_LEVEL in index.names:
        return index.get_level_values(SUBJECT_LEVEL)
    return None


def check_nesting(X: Any, groups: Any) -> Nesting:
    """Number the groups and the subjects of the rows of `X`.

    `groups` has each row's family or site, and may have its subject in a second column. Otherwise
    the subjects are those of a MultiIndex of `X`, or are the rows.
    """
    check_subjects(X, groups, "groups")
    n_rows = len(X)
    subjects: Any = _subjects_of_index(X)
    if groups is not None:
        if np.shape(groups) not in [(n_rows,), (n_rows, 1), (n_rows, 2)]:
            raise InputError(
                f"groups must hold a label for each of {counted(n_rows, 'subject')}, or a group "
                f"and a subject in two columns, but its shape is {np.shape(groups)}."
            )
        table = pd.DataFrame(groups)
        groups = table.iloc[:, 0]
        subjects = table.iloc[:, 1] if table.shape[1] == 2 else subjects
    subject = np.arange(n_rows) if subjects is None else _numbered(subjects)
    group = subject if groups is None else _numbered(groups)
    is_split = (pd.Series(group).groupby(subject).transform("nunique") > 1).to_numpy()
    if is_split.any():
        raise InputError(
            f"The rows of {listing(pd.unique(np.asarray(subjects)[is_split]))} lie in more than "
            "one group. Give each subject one group, or adjust for that column as a covariate."
        )
    return Nesting(group, subject)
