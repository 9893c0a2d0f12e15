"""Contrasts between conditions, written as expressions such as `(faces + bodies) / 2 - places`."""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pandas as pd

from neuromultiscale.errors import InputError, choose, listing
from neuromultiscale.io.fsf import FeatDesign, Weights

Contrasts: TypeAlias = str | Sequence[str] | Mapping[str, str]

_LONGEST_EXPRESSION = 2000
_NUMBER = r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


def named_expressions(contrasts: Contrasts) -> dict[str, str]:
    """Give each expression a name: its key, what precedes `=`, or else the expression itself."""
    if isinstance(contrasts, Mapping):
        return {str(name): str(expression) for name, expression in contrasts.items()}
    named: dict[str, str] = {}
    for text in [contrasts] if isinstance(contrasts, str) else contrasts:
        name, _, expression = (part.strip() for part in str(text).rpartition("="))
        if named.setdefault(name or expression, expression) != expression:
            raise InputError(f"Two contrasts are named {name}. Rename one.")
    return named


def _with_placeholders(expression: str, conditions: Sequence[str]) -> str:
    """Put `c0`, `c1` and so on for the conditions, whose names may have spaces or hyphens.

    The longest name that fits is taken, so `go-left` is one condition if there is one of that name.
    """
    names = "|".join(map(re.escape, sorted(conditions, key=len, reverse=True)))
    tokens = rf"(?i)(?P<known>(?:{names})(?![\w.]))|{_NUMBER}(?![\w.])|(?P<other>[^\s()*/+-]+)"

    def replace(token: re.Match[str]) -> str:
        name = token["known"] or token["other"]
        if name is None:
            return repr(float(token[0]))
        return f"c{list(conditions).index(choose(name, conditions, 'condition'))}"

    return re.sub(tokens, replace, expression.replace("\u2212", "-")).strip()


def _evaluate(node: ast.expr, n_conditions: int) -> np.ndarray | float:
    """Return a number, or the weight of each condition. What is not linear is a ValueError."""
    match node:
        case ast.Constant(value=float(number)):
            return number
        case ast.Name(id=name):
            return np.eye(n_conditions)[int(name[1:])]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _evaluate(operand, n_conditions) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=first, op=operator, right=second):
            left = _evaluate(first, n_conditions)
            right = _evaluate(second, n_conditions)
            if isinstance(operator, ast.Add | ast.Sub) and np.ndim(left) == np.ndim(right):
                return left + right if isinstance(operator, ast.Add) else left - right
            if isinstance(operator, ast.Mult) and np.ndim(left) + np.ndim(right) < 2:
                return left * right
            if isinstance(operator, ast.Div) and not np.ndim(right) and right:
                return left / right
    raise ValueError


def contrast_weights(expression: str, conditions: Sequence[str]) -> pd.Series:
    """Return the weight of each condition that an expression uses. Letter case does not matter."""
    problem = InputError(
        f"The contrast {expression!r} is not a weighted sum of conditions. Write it as in "
        f"'(a + b) / 2 - c', from: {listing(conditions, 30)}."
    )
    if len(expression) > _LONGEST_EXPRESSION or not len(conditions):
        raise problem
    code = _with_placeholders(expression, conditions)
    try:
        weights = _evaluate(ast.parse(code, mode="eval").body, len(conditions))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise problem from error
    if not np.ndim(weights) or not np.isfinite(weights).all() or not np.any(weights):
        raise problem
    by_condition = pd.Series(weights, conditions)
    return by_condition[by_condition != 0]


def design_weights(expression: str, design: FeatDesign) -> Weights:
    """Read a contrast's name, or a sum of conditions and of contrasts that have no `-` in them."""
    with suppress(InputError):
        return design.contrasts[choose(expression, design.contrasts, "contrast")]
    terms = {name: {name: 1.0} for name in design.conditions}
    titled = {title: terms[name] for title, name in zip(design.titles, terms, strict=False)}
    for name, weights in (titled | design.contrasts).items():
        if name and "-" not in name and name.casefold() not in map(str.casefold, terms):
            terms[name] = weights
    total = dict.fromkeys(design.conditions, 0.0)
    for term, factor in contrast_weights(expression, list(terms)).items():
        for name, weight in terms[term].items():
            total[name] += factor * weight
    total = {name: float(weight) for name, weight in total.items() if abs(weight) > 1e-12}
    if not total:
        raise InputError(f"The terms of the contrast {expression!r} cancel. Correct it.")
    return total


def in_words(weights: Weights) -> str:
    """Write weights as a sum, such as `0.5 faces +0.5 bodies -places`."""
    terms = (f"{weight:+.3g} {name}" for name, weight in weights.items() if abs(weight) > 1e-9)
    return " ".join(terms).replace("+1 ", "+").replace("-1 ", "-").removeprefix("+")
