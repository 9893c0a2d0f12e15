"""A regression whose columns can change with the coefficients integrated out.

A column is a cell's sum over its points, or a piece of a curve. Both are called cells here. A
proposal calls `touch` for each cell that it changes, which gives the cell a draft row, and writes
its changes there. `accept_drafts` then accepts or discards the drafts. Cells whose coefficient is
zero keep no sums, so moving points between them costs nothing.

With many cells, a `local` regression is far cheaper: it integrates out only the coefficients of the
touched cells, given all the others.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuromultiscale.samplers.core.compilation import kernel
from neuromultiscale.samplers.numerics import cholesky
from neuromultiscale.samplers.numerics.cholesky import Factor, empty_factor
from neuromultiscale.samplers.numerics.dense import add_row, dot_rows, factorise, weigh
from neuromultiscale.samplers.numerics.lanes import FLOATS, load_floats, store
from neuromultiscale.samplers.numerics.vectors import assign, padded_zeros

# These are positions in `Regression.scales`.
VARIANCE, SLAB_SD, EVIDENCE, DEVIANCE = range(4)
# A row's product with itself is raised by this share, or nearly equal rows would break the factor.
_JITTER = 1e-11
# The normal equations take a few rows at a time, which stay in the processor's nearest cache.
_CACHED_VALUES = 4200
_LEAST_CACHED_ROWS = 16


class Regression(NamedTuple):
    """The design, factors and workspace of a collapsed regression.

    Its rows are the cells, then a draft of each, then the intercept and the covariates.

    Attributes
    ----------
    sums
        The design is (rows, padded subjects). A draft holds only its change until it is judged.
    included
        Each cell and draft has a flag. Without it, the coefficient is zero.
    spread
        The prior SD of each cell's and draft's coefficient is this multiple of the slab's.
    touched, is_touched, n_touched
        They list the cells that the current proposal changes.
    local
        While this one flag is set, `linear` is net of every coefficient's fit.
    factor, proposed
        They factor the coefficients' posterior precision, before and after the proposal. The fixed
        rows come first.
    weight, linear
        Fitted values f have the log likelihood `linear @ f - weight @ f**2 / 2`.
    gram, right
        They are the normal equations without the prior, in the order of the members of `proposed`.
    """

    sums: np.ndarray
    included: np.ndarray
    spread: np.ndarray
    coef: np.ndarray
    fixed_precision: np.ndarray
    touched: np.ndarray
    is_touched: np.ndarray
    n_touched: np.ndarray
    n_included: np.ndarray
    local: np.ndarray
    scales: np.ndarray
    factor: Factor
    proposed: Factor
    weight: np.ndarray
    linear: np.ndarray
    weighted: np.ndarray
    products: np.ndarray
    gram: np.ndarray
    right: np.ndarray


def empty_regression(capacity: int, fixed: np.ndarray, fixed_precision: np.ndarray) -> Regression:
    """Make room for `capacity` cells, beside the (terms, subjects) design that is always in."""
    n_fixed, n_subjects = fixed.shape
    sums = padded_zeros(2 * capacity + n_fixed, n_subjects, dtype=float)
    sums[2 * capacity :, :n_subjects] = fixed
    weight, linear, weighted = padded_zeros(3, n_subjects, dtype=float)
    right = padded_zeros(capacity + n_fixed, dtype=float)
    return Regression(
        sums=sums,
        included=np.zeros(2 * capacity, bool),
        spread=np.ones(2 * capacity),
        coef=np.zeros(len(sums)),
        fixed_precision=fixed_precision,
        touched=np.zeros(capacity, np.int64),
        is_touched=np.zeros(capacity, bool),
        n_touched=np.zeros(1, np.int64),
        n_included=np.zeros(1, np.int64),
        local=np.zeros(1, bool),
        scales=np.zeros(4),
        factor=empty_factor(capacity + n_fixed),
        proposed=empty_factor(capacity + n_fixed),
        weight=weight,
        linear=linear,
        weighted=weighted,
        products=np.zeros(len(sums)),
        gram=padded_zeros(right.size, right.size, dtype=float),
        right=right,
    )


@kernel
def touch(regression: Regression, cell: int) -> int:
    """Start a draft of the cell unless it has one, and return the draft's row."""
    draft = cell + regression.touched.size
    if not regression.is_touched[cell]:
        regression.is_touched[cell] = True
        regression.touched[regression.n_touched[0]] = cell
        regression.n_touched[0] += 1
        for start in range(0, regression.weight.size, FLOATS):
            store(regression.sums[draft], start, load_floats(regression.weight, start) * 0.0)
        regression.included[draft] = regression.included[cell]
        regression.spread[draft] = regression.spread[cell]
    return draft


@kernel
def _prior_precision(regression: Regression, row: int, slab_sd: float) -> float:
    return 1.0 / (slab_sd * regression.spread[row]) ** 2


@kernel
def _fill_products(regression: Regression, row: int, members: np.ndarray) -> float:
    """Fill a row's `products` with the members, and return its product with `linear`."""
    weighted = regression.weighted
    right = weigh(weighted, regression.weight, regression.sums[row], regression.linear)
    dot_rows(weighted, regression.sums, members, regression.products)
    return right


@kernel
def _append_row(regression: Regression, factor: Factor, row: int) -> None:
    """Append a row to the factor, with the slab as the prior of its coefficient."""
    factor.members[factor.size[0]] = row
    right = _fill_products(regression, row, factor.members[: factor.size[0] + 1])
    precision = _prior_precision(regression, row, regression.scales[SLAB_SD])
    precision += _JITTER * regression.products[row]
    regression.products[row] += precision
    pivot, right = cholesky.probe(factor, regression.products, row, right)
    cholesky.append(factor, row, max(pivot, precision), right)  # Rounding could lower the pivot.


@kernel
def _log_evidence(regression: Regression, factor: Factor, n_fixed: int, slab_sd: float) -> float:
    """Return the log evidence, up to a term that neither the cells nor the slab alter."""
    total = 0.0
    product = 1.0
    for index in range(n_fixed, factor.size[0]):
        total += factor.solved[index] ** 2
        prior_sd = slab_sd * regression.spread[factor.members[index]]
        product *= (factor.upper[index, index] * prior_sd) ** 2
        if product > 1e200:
            total -= math.log(product)
            product = 1.0
    return 0.5 * (total - math.log(product))


@kernel
def fill_normal_equations(regression: Regression) -> None:
    """Start afresh, as is needed when the weights change. `try_slab` then factors them."""
    members = regression.proposed.members
    size = 0
    for signed in range(-regression.fixed_precision.size, regression.touched.size):
        if signed < 0 or regression.included[signed]:
            members[size] = signed + len(regression.sums) if signed < 0 else signed
            size += 1
    n_cached = max(_CACHED_VALUES // regression.weight.size // 4 * 4, _LEAST_CACHED_ROWS)
    for first in range(0, size, n_cached):
        for column in range(first, size):
            stop = min(first + n_cached, column + 1)
            right = _fill_products(regression, members[column], members[first:stop])
            regression.right[column] = right
            for index in range(first, stop):
                regression.gram[index, column] = regression.products[members[index]]
    regression.proposed.size[0] = size
    regression.n_included[0] = size - regression.fixed_precision.size


@kernel
def try_slab(regression: Regression, slab_sd: float) -> float:
    """Return the log evidence under this slab, and leave its factor in `proposed`."""
    n_fixed = regression.fixed_precision.size
    diagonal = regression.products
    for index in range(n_fixed):
        diagonal[index] = regression.fixed_precision[index]
    for index in range(n_fixed, regression.proposed.size[0]):
        diagonal[index] = _prior_precision(regression, regression.proposed.members[index], slab_sd)
        diagonal[index] += _JITTER * regression.gram[index, index]
    factorise(regression.proposed, regression.gram, diagonal, regression.right)
    return _log_evidence(regression, regression.proposed, n_fixed, slab_sd)


@kernel
def add_back_fit(regression: Regression, rows: np.ndarray, sign: float) -> None:
    """Add these rows' fit back to `linear`, or with a negative sign take it out."""
    for row in rows:
        value = sign * regression.coef[row]
        for start in range(0, regression.sums[row].size if value else 0, FLOATS):
            fit = load_floats(regression.weight, start) * load_floats(regression.sums[row], start)
            store(regression.linear, start, load_floats(regression.linear, start) + fit * value)


@kernel
def _isolate_touched(regression: Regression) -> None:
    """Make `factor` that of the touched cells alone, given every other coefficient."""
    touched = regression.touched[: regression.n_touched[0]]
    add_back_fit(regression, touched, 1.0)
    regression.factor.size[0] = regression.proposed.size[0] = 0
    for cell in touched:
        if regression.included[cell]:
            _append_row(regression, regression.factor, cell)
    slab_sd = regression.scales[SLAB_SD]
    regression.scales[EVIDENCE] = _log_evidence(regression, regression.factor, 0, slab_sd)


@kernel
def _remove_touched(regression: Regression) -> None:
    """Make `proposed` the factor of all but the touched cells."""
    cholesky.copy_factor(regression.proposed, regression.factor)
    for index in range(regression.factor.size[0] - 1, regression.fixed_precision.size - 1, -1):
        if regression.is_touched[regression.factor.members[index]]:
            cholesky.remove(regression.proposed, regression.factor.members[index])


@kernel
def _try_drafts(regression: Regression, n_fixed: int) -> float:
    """Append the drafts to `proposed`, and return the log evidence."""
    capacity = regression.touched.size
    for cell in regression.touched[: regression.n_touched[0]]:
        if regression.included[cell + capacity]:
            if regression.included[cell]:
                add_row(regression.sums[cell + capacity], 1.0, regression.sums[cell])
            _append_row(regression, regression.proposed, cell + capacity)
    return _log_evidence(regression, regression.proposed, n_fixed, regression.scales[SLAB_SD])


@kernel
def _adopt_drafts(regression: Regression, n_fixed: int, rng: Generator) -> None:
    """Replace the touched cells by their drafts. A local regression redraws their coefficients."""
    factor = regression.factor
    capacity = regression.touched.size
    cholesky.copy_factor(factor, regression.proposed)
    for index in range(n_fixed, factor.size[0]):
        if factor.members[index] >= capacity:
            factor.members[index] -= capacity
    if regression.local[0]:
        cholesky.draw_members(factor, regression.products, rng)
    for cell in regression.touched[: regression.n_touched[0]]:
        regression.n_included[0] += 1 * regression.included[cell + capacity]
        regression.n_included[0] -= 1 * regression.included[cell]
        regression.included[cell] = regression.included[cell + capacity]
        assign(regression.sums[cell], regression.sums[cell + capacity])
        if regression.local[0]:
            regression.coef[cell] = regression.products[cell]


@kernel
def accept_drafts(regression: Regression, log_ratio: float, rng: Generator) -> bool:
    """Accept or discard the drafts. `log_ratio` is the Hastings ratio without the evidence."""
    needed = -rng.standard_exponential() - log_ratio
    touched = regression.touched[: regression.n_touched[0]]
    if touched.size == 0:
        return needed < 0.0
    if regression.local[0]:
        _isolate_touched(regression)
    else:
        _remove_touched(regression)
    n_fixed = 0 if regression.local[0] else regression.fixed_precision.size
    evidence = _try_drafts(regression, n_fixed)
    accepted = needed < evidence - regression.scales[EVIDENCE]
    if accepted:
        regression.scales[EVIDENCE] = evidence
        _adopt_drafts(regression, n_fixed, rng)
    if regression.local[0]:
        add_back_fit(regression, touched, -1.0)
    for cell in touched:
        regression.is_touched[cell] = False
    regression.n_touched[0] = 0
    return accepted
