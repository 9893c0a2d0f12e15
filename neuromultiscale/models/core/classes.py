"""From a classifier's labels to numbered classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.limits import MOST_CLASSES, check_limit
from neuromultiscale.models.core.outcomes import INVERSE_LINKS, UNORDERED, Classes, ScaledOutcome
from neuromultiscale.models.core.validation import check_choice
from neuromultiscale.samplers.core.likelihoods import FAMILIES, Outcome

# Among over two classes, a label is a slip if it has fewer rows than this, and a smaller share.
_FEW_ROWS = 5
_SMALL_SHARE = 0.05


def stray_labels(counts: Mapping[Any, int]) -> list[Any]:
    """List the labels that are too rare to be unordered classes, such as one U among M and F."""
    least = min(_FEW_ROWS, _SMALL_SHARE * sum(counts.values()))
    return [label for label, count in counts.items() if count < least or count == 1]


def _count_labels(y: np.ndarray) -> dict[Any, int]:
    distinct, counts = np.unique(y, return_counts=True)
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))


def _describe(counts: Mapping[Any, int]) -> str:
    return listing(f"{label!r} ({n:,})" for label, n in counts.items())


def _refuse_numbers(y: np.ndarray) -> None:
    if type_of_target(y, input_name="y") == "continuous":
        raise InputError("y is continuous, and a classifier needs labels. Use the regressor.")


def _numbered(y: np.ndarray, classes: Classes) -> ScaledOutcome:
    numbers = pd.Index(classes.describe().labels).get_indexer(y).astype(float)
    return ScaledOutcome(Outcome(FAMILIES[classes.link], numbers, len(y)), classes=classes)


def binary_outcome(y: np.ndarray, link: str, positive_class: Any, estimator: str) -> ScaledOutcome:
    """Code the positive class as 1, and the other as 0."""
    check_choice("link", link, INVERSE_LINKS)
    _refuse_numbers(y)
    counts = _count_labels(y)
    labels = list(counts)
    if len(labels) < 2:
        subjects = counted(len(y), "subject")
        raise InputError(f"y has one class, {labels[0]!r}, in all {subjects}. Give it two or more.")
    if len(labels) > 2:
        raise InputError(
            f"Only binary classification is supported by {estimator}, but y has "
            f"{_describe(counts)}. Give it two of the classes, or use MultiscaleClassifier."
        )
    positive = labels[1] if positive_class is None else positive_class
    if positive not in labels:
        raise InputError(f"positive_class is {positive!r}, but y has {_describe(counts)}.")
    return _numbered(y, Classes(labels, labels.index(positive), link))


def _named_classes(classes: Any, counts: Mapping[Any, int]) -> list[Any]:
    named = np.asarray(classes).tolist() if np.ndim(classes) == 1 else []
    if len(set(named)) < max(len(named), 2):
        raise InputError(f"classes must list two or more different labels, but it is {classes!r}.")
    unnamed = {label: count for label, count in counts.items() if label not in named}
    if unnamed:
        problem = f"y has {_describe(unnamed)}, and classes has {listing(map(repr, named))}."
        raise InputError(f"{problem} List every label, or leave the others out of X and y.")
    return named


def _found_classes(y: np.ndarray, counts: Mapping[Any, int], is_ordered: bool) -> list[Any]:
    """Numbers are their own order. Text has none."""
    labels = list(counts)
    if len(labels) > 2 and is_ordered and isinstance(labels[0], str):
        raise InputError(
            f"The order of {_describe(counts)} is not known. List them from the lowest rating up "
            "with classes=, or make y an ordered Categorical."
        )
    if len(labels) > 2 and not is_ordered:
        _refuse_numbers(y)
        check_limit(len(labels), MOST_CLASSES, "y", "classes", "For a number, use the regressor.")
        if stray_labels(counts):
            raise InputError(
                f"y has {_describe(counts)}, and {listing(map(repr, stray_labels(counts)))} is too "
                "rare to be a class. Correct it or leave it out, or if it is meant, give classes=."
            )
    return labels


def rating_order(y: Any) -> list[Any] | None:
    """Return the labels that occur in an ordered Categorical, from the lowest up."""
    if not getattr(getattr(y, "dtype", None), "ordered", False):
        return None
    return pd.Categorical(y).remove_unused_categories().categories.tolist()


def class_outcome(
    y: np.ndarray, link: str, positive_class: Any, classes: Any, is_ordered: bool
) -> ScaledOutcome:
    """Number any classes from 0. `classes` may name a label that none of these subjects has."""
    check_choice("link", link, INVERSE_LINKS)
    counts = _count_labels(y)
    named = (
        _found_classes(y, counts, is_ordered)
        if classes is None
        else _named_classes(classes, counts)
    )
    if len(named) <= 2 or len(counts) == 1:
        if classes is not None and positive_class not in (None, named[-1]):
            raise InputError("The last of classes is the positive one. Leave out positive_class.")
        positive = positive_class if classes is None else named[-1]
        return binary_outcome(y, link, positive, "")
    check_limit(len(named), MOST_CLASSES, "y", "classes", "For a number, use the regressor.")
    if positive_class is not None:
        raise InputError(f"positive_class is for two classes, but y has {_describe(counts)}.")
    labels = sorted(named)
    order = [labels.index(label) for label in named] if is_ordered else None
    found = Classes(labels, labels.index(named[-1]), link, order)
    if found.kind == UNORDERED and link != "logit":
        raise InputError(f"Over two unordered classes need the logit link, but link is {link!r}.")
    return _numbered(y, found)
