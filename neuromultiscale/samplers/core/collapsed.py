"""A regression on sums over cells, whose cells can change with the coefficients integrated out.

A proposal `touch`es cells, which gives each a draft row, and writes its changes there. `decide`
then accepts or discards the drafts. Cells whose coefficient is zero keep no sums, so moving
points between them costs nothing.

With many cells, a `local` regression is far cheaper: it integrates out only the coefficients of
the touched cells, given all the others.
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

# Positions in `Regression.scales`.
VARIANCE, SLAB_SD, EVIDENCE, DEVIANCE = range(4)
# A row's own product is raised by this share, or nearly equal rows would break the factor.
_JITTER = 1e-11


class Regression(NamedTuple):
    """Rows are the cells, then a draft of each, then the intercept and the covariates."""

    sums: np.ndarray  # (rows, padded subjects). A draft holds only its change until `decide`.
    included: np.ndarray  # For each cell and draft. Otherwise its coefficient is zero.
    coef: np.ndarray
    fixed_precision: np.ndarray
    touched: np.ndarray
    is_touched: np.ndarray
    n_touched: np.ndarray
    n_included: np.ndarray
    local: np.ndarray  # One flag. While it is set, `pull` is net of every coefficient's fit.
    scales: np.ndarray
    factor: Factor  # Of the coefficients' posterior precision. The fixed rows come first.
    trial: Factor
    weight: np.ndarray  # A fit f has the log likelihood `pull @ f - weight @ f**2 / 2`.
    pull: np.ndarray
    weighted: np.ndarray
    products: np.ndarray
    gram: np.ndarray  # With `right`, the normal equations without the prior, by place in `trial`.
    right: np.ndarray


def empty_regression(capacity: int, fixed: np.ndarray, fixed_precision: np.ndarray) -> Regression:
    """Room for `capacity` cells, beside the (terms, subjects) design that is always in."""
    n_fixed, n_subjects = fixed.shape
    sums = padded_zeros(2 * capacity + n_fixed, n_subjects, dtype=float)
    sums[2 * capacity :, :n_subjects] = fixed
    weight, pull, weighted = padded_zeros(3, n_subjects, dtype=float)
    right = padded_zeros(capacity + n_fixed, dtype=float)
    return Regression(
        sums=sums,
        included=np.zeros(2 * capacity, bool),
        coef=np.zeros(len(sums)),
        fixed_precision=fixed_precision,
        touched=np.zeros(capacity, np.int64),
        is_touched=np.zeros(capacity, bool),
        n_touched=np.zeros(1, np.int64),
        n_included=np.zeros(1, np.int64),
        local=np.zeros(1, bool),
        scales=np.zeros(4),
        factor=empty_factor(capacity + n_fixed),
        trial=empty_factor(capacity + n_fixed),
        weight=weight,
        pull=pull,
        weighted=weighted,
        products=np.zeros(len(sums)),
        gram=padded_zeros(right.size, right.size, dtype=float),
        right=right,
    )


@kernel
def count_included(regression: Regression) -> int:
    return regression.n_included[0]


@kernel
def touch(regression: Regression, cell: int) -> int:
    """The row of the cell's draft."""
    draft = cell + regression.touched.size
    if not regression.is_touched[cell]:
        regression.is_touched[cell] = True
        regression.touched[regression.n_touched[0]] = cell
        regression.n_touched[0] += 1
        for start in range(0, regression.weight.size, FLOATS):
            store(regression.sums[draft], start, load_floats(regression.weight, start) * 0.0)
        regression.included[draft] = regression.included[cell]
    return draft


@kernel
def _multiply(regression: Regression, members: np.ndarray) -> float:
    """Fill `products` with those of the last member and each. Returns its product with `pull`."""
    sums, weighted = regression.sums, regression.weighted
    right = weigh(weighted, regression.weight, sums[members[-1]], regression.pull)
    dot_rows(weighted, sums, members, regression.products)
    return right


@kernel
def _admit(regression: Regression, factor: Factor, row: int) -> None:
    factor.members[factor.size[0]], products = row, regression.products
    right = _multiply(regression, factor.members[: factor.size[0] + 1])
    precision = regression.scales[SLAB_SD] ** -2 + _JITTER * products[row]
    products[row] += precision
    pivot, right = cholesky.probe(factor, products, row, right)
    cholesky.append(factor, row, max(pivot, precision), right)  # Rounding could take it below.


@kernel
def _log_evidence(factor: Factor, n_fixed: int, slab_sd: float) -> float:
    """Up to a term that neither the cells nor the slab alter."""
    total, product = 0.0, 1.0
    for place in range(n_fixed, factor.size[0]):
        total += factor.solved[place] ** 2
        product *= (factor.upper[place, place] * slab_sd) ** 2
        if product > 1e200:
            total -= math.log(product)
            product = 1.0
    return 0.5 * (total - math.log(product))


@kernel
def fill_normal_equations(regression: Regression) -> None:
    """Start afresh, as is needed when the weights change. `try_slab` then factors them."""
    members, size = regression.trial.members, 0
    for signed in range(-regression.fixed_precision.size, regression.touched.size):
        if signed < 0 or regression.included[signed]:
            members[size] = signed + len(regression.sums) * (signed < 0)
            regression.right[size] = _multiply(regression, members[: size + 1])
            for place in range(size + 1):
                regression.gram[place, size] = regression.products[members[place]]
            size += 1
    regression.trial.size[0] = size
    regression.n_included[0] = size - regression.fixed_precision.size


@kernel
def try_slab(regression: Regression, slab_sd: float) -> float:
    """The log evidence under this slab, with `trial` as its factor."""
    n_fixed, diagonal = regression.fixed_precision.size, regression.products
    for place in range(regression.trial.size[0]):
        diagonal[place] = regression.fixed_precision[place] if place < n_fixed else slab_sd**-2
        diagonal[place] += _JITTER * regression.gram[place, place] * (place >= n_fixed)
    factorise(regression.trial, regression.gram, diagonal, regression.right)
    return _log_evidence(regression.trial, n_fixed, slab_sd)


@kernel
def shift_pull(regression: Regression, rows: np.ndarray, sign: float) -> None:
    """Put these rows' fit back into `pull`, or with a negative sign take it out."""
    for row in rows:
        value, sums, pull = sign * regression.coef[row], regression.sums[row], regression.pull
        for start in range(0, sums.size if value else 0, FLOATS):
            fit = load_floats(regression.weight, start) * load_floats(sums, start) * value
            store(pull, start, load_floats(pull, start) + fit)


@kernel
def _isolate_touched(regression: Regression) -> None:
    """Make `factor` that of the touched cells alone, given every other coefficient."""
    touched, factor = regression.touched[: regression.n_touched[0]], regression.factor
    shift_pull(regression, touched, 1.0)
    factor.size[0] = regression.trial.size[0] = 0
    for cell in touched:
        if regression.included[cell]:
            _admit(regression, factor, cell)
    regression.scales[EVIDENCE] = _log_evidence(factor, 0, regression.scales[SLAB_SD])


@kernel
def _remove_touched(regression: Regression) -> None:
    """Make `trial` the factor of all but the touched cells."""
    factor = regression.factor
    cholesky.copy_factor(regression.trial, factor)
    for place in range(factor.size[0] - 1, regression.fixed_precision.size - 1, -1):
        if regression.is_touched[factor.members[place]]:
            cholesky.remove(regression.trial, factor.members[place])


@kernel
def _try_drafts(regression: Regression, n_fixed: int) -> float:
    """The log evidence once the drafts have joined `trial`."""
    capacity = regression.touched.size
    for cell in regression.touched[: regression.n_touched[0]]:
        if regression.included[cell + capacity]:
            if regression.included[cell]:
                add_row(regression.sums[cell + capacity], 1.0, regression.sums[cell])
            _admit(regression, regression.trial, cell + capacity)
    return _log_evidence(regression.trial, n_fixed, regression.scales[SLAB_SD])


@kernel
def _adopt_drafts(regression: Regression, n_fixed: int, rng: Generator) -> None:
    factor, capacity = regression.factor, regression.touched.size
    cholesky.copy_factor(factor, regression.trial)
    for place in range(n_fixed, factor.size[0]):
        if factor.members[place] >= capacity:
            factor.members[place] -= capacity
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
def decide(regression: Regression, log_ratio: float, rng: Generator) -> bool:
    """Accept or discard the drafts. `log_ratio` is the Hastings ratio without the evidence."""
    needed = -rng.standard_exponential() - log_ratio
    touched, local = regression.touched[: regression.n_touched[0]], regression.local[0]
    if touched.size == 0:
        return needed < 0.0
    if local:
        _isolate_touched(regression)
    else:
        _remove_touched(regression)
    n_fixed = 0 if local else regression.fixed_precision.size
    evidence = _try_drafts(regression, n_fixed)
    accepted = needed < evidence - regression.scales[EVIDENCE]
    if accepted:
        regression.scales[EVIDENCE] = evidence
        _adopt_drafts(regression, n_fixed, rng)
    if local:
        shift_pull(regression, touched, -1.0)
    for cell in touched:
        regression.is_touched[cell] = False
    regression.n_touched[0] = 0
    return accepted
