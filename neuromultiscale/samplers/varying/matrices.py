"""The covariance of rows as a sum of Matern terms: its factor, its derivatives and kriging.

Each term is `weight[i] * weight[j] * correlation(i, j)`. The matrix is made a panel at a time,
and each panel is used while it is still in the cache.
"""

import math
from typing import NamedTuple

import numpy as np

from neuromultiscale.samplers.core.compilation import entry_point, kernel
from neuromultiscale.samplers.numerics.lanes import load_floats, store, total
from neuromultiscale.samplers.numerics.vectors import clear, decay, multiply
from neuromultiscale.samplers.varying.panels import (
    ROWS_AT_ONCE,
    WIDTH,
    column_top,
    subtract_products,
    whiten_columns,
    whiten_panel,
)

_LONGEST = 100.0  # Beyond this scaled distance, numbers near underflow would be slow to work with.


class MaternTerms(NamedTuple):
    """The covariance of some rows, without the noise. Rows of zero weight fill the last panel.

    Attributes
    ----------
    coords
        They are (axes, rows). The first `n_first_axes` are those of the first domain.
    groups
        They never decrease. Terms from `n_shared` on link only the rows of one group.
    weights
        They are (terms, rows).
    rates
        They are (terms, 2). Each multiplies a domain's squared distance, in the Matern function.
    """

    coords: np.ndarray
    n_first_axes: int
    groups: np.ndarray
    weights: np.ndarray
    rates: np.ndarray
    n_shared: int
    smoothness: float


@kernel
def _fill_distances(
    rows: MaternTerms, columns: MaternTerms, start: int, stop: int, work: np.ndarray
) -> None:
    """Make `work[0]` and `work[1]` each domain's squared distances, for the rows before `stop`."""
    for axis in range(len(rows.coords)):
        squares = work[int(axis >= rows.n_first_axes)]
        places = load_floats(columns.coords[axis], start)
        is_added = axis != 0 and axis != rows.n_first_axes
        for row in range(stop):
            gaps = places - rows.coords[axis, row]
            gaps = gaps * gaps
            store(
                squares, row * WIDTH, gaps + load_floats(squares, row * WIDTH) if is_added else gaps
            )


@kernel
def _fill_matern(
    terms: MaternTerms, term: int, span: slice, work: np.ndarray, as_slope: bool
) -> None:
    """Make `work[2]` a term's correlation, or minus its derivative over the scaled distance."""
    first = work[0][span]
    second = work[1][span]
    target = work[2][span]
    first_rate = terms.rates[term, 0]
    second_rate = terms.rates[term, 1]
    linear = 1.0 if terms.smoothness > 1 else 0.0
    quadratic = 1 / 3 if terms.smoothness > 2 else 0.0
    for i in range(target.size):
        distance = math.sqrt(first_rate * first[i] + second_rate * second[i])
        distance = distance if distance < _LONGEST else _LONGEST
        if as_slope:
            factor = (1 - linear) / (distance + 1e-100) + linear + quadratic * (distance - 2)
        else:
            factor = 1 + distance * (linear + distance * quadratic)
        target[i] = factor * decay(distance)


@kernel
def _first_row(terms: MaternTerms, term: int, start: int) -> int:
    """Return the first row that a term can link to the panel of columns at `start`."""
    row = start if term >= terms.n_shared else 0
    while row > 0 and terms.groups[row - 1] == terms.groups[start]:
        row -= 1
    return row


@kernel
def _keep_groups(terms: MaternTerms, start: int, panel: np.ndarray) -> None:
    """Zero the entries that link different groups, in the rows that groups' terms reach."""
    for row in range(_first_row(terms, terms.n_shared, start), start + WIDTH):
        for lane in range(WIDTH):
            panel[row * WIDTH + lane] *= terms.groups[row] == terms.groups[start + lane]


@kernel
def _fill_panel(
    rows: MaternTerms,
    columns: MaternTerms,
    n_terms: int,
    start: int,
    panel: np.ndarray,
    work: np.ndarray,
) -> None:
    """Fill a panel with the first terms' covariance. The groups' come first, to be masked alone."""
    stop = panel.size // WIDTH
    _fill_distances(rows, columns, start, stop, work)
    clear(panel)
    for term in range(n_terms - 1, -1, -1):
        first = _first_row(rows, term, start)
        is_new = term == n_terms - 1 or term == rows.n_shared - 1
        for domain in range(2):
            is_new = is_new or rows.rates[term, domain] != rows.rates[term + 1, domain]
        if is_new:
            _fill_matern(rows, term, slice(first * WIDTH, panel.size), work, False)
        weights = load_floats(columns.weights[term], start)
        for row in range(first, stop):
            part = load_floats(work[2], row * WIDTH) * (weights * rows.weights[term, row])
            store(panel, row * WIDTH, load_floats(panel, row * WIDTH) + part)
        if term == rows.n_shared:
            _keep_groups(rows, start, panel)


@entry_point
def factorise(
    terms: MaternTerms,
    noise: float,
    n_rows: int,
    factor: np.ndarray,
    columns: np.ndarray,
    work: np.ndarray,
) -> float:
    """Fill the covariance's factor, whiten `columns`, and return the factor's log determinant."""
    size = terms.groups.size
    log_size = 0.0
    for start in range(0, size, WIDTH):
        panel = factor[column_top(start) : column_top(start + WIDTH)]
        _fill_panel(terms, terms, len(terms.rates), start, panel, work)
        diagonal = panel[start * WIDTH :: WIDTH + 1]
        for lane in range(WIDTH):
            diagonal[lane] += noise
        whiten_panel(factor, panel, 0, noise)
        product = 1.0
        for root in diagonal[: n_rows - start]:
            product *= root
        log_size += math.log(product)
    whiten_columns(factor, columns, work[3])
    return log_size


@entry_point
def cross_products(
    rows: MaternTerms, new: MaternTerms, known: np.ndarray, factor: np.ndarray, work: np.ndarray
) -> np.ndarray:
    """Multiply each row of `known` by the covariance between the rows and the new ones.

    A last row has the variance that the rows explain, unless the factor is empty.
    """
    products = np.empty((len(known) + 1, new.groups.size))
    panel = work[3]
    for start in range(0, new.groups.size, WIDTH):
        _fill_panel(rows, new, rows.n_shared, start, panel, work)
        for index in range(len(known)):
            even = odd = load_floats(panel, 0) * 0.0
            for row in range(0, rows.groups.size, 2):
                even = even + load_floats(panel, row * WIDTH) * known[index, row]
                odd = odd + load_floats(panel, (row + 1) * WIDTH) * known[index, row + 1]
            store(products[index], start, even + odd)
        squares = load_floats(panel, 0) * 0.0
        if factor.size:
            whiten_panel(factor, panel, 0, 0.0)
            for index in range(0, panel.size, WIDTH):
                squares = squares + load_floats(panel, index) * load_floats(panel, index)
        store(products[-1], start, squares)
    return products


@kernel
def _fill_score(inverse: np.ndarray, known: np.ndarray, start: int, score: np.ndarray) -> None:
    """Fill a panel of `known.T @ known - inverse.T @ inverse`."""
    clear(score)
    right = inverse[start // WIDTH][start * WIDTH :]
    for row in range(0, start + WIDTH, ROWS_AT_ONCE):
        left = inverse[row // WIDTH][start * WIDTH + row % WIDTH :]
        subtract_products(score[row * WIDTH :], left, right)
    for index in range(len(known)):
        values = load_floats(known[index], start)
        for row in range(start + WIDTH):
            store(score, row * WIDTH, load_floats(score, row * WIDTH) + values * known[index, row])


@kernel
def _add_slopes(
    terms: MaternTerms,
    term: int,
    start: int,
    work: np.ndarray,
    by_weight: np.ndarray,
    by_range: np.ndarray,
) -> None:
    """Add what the panel of the score in `work[3]` gives to a term's derivatives."""
    rows = range(_first_row(terms, term, start), start + WIDTH)
    span = slice(rows.start * WIDTH, rows.stop * WIDTH)
    weights = load_floats(terms.weights[term], start)
    by_column = by_first = by_second = weights * 0.0
    _fill_matern(terms, term, span, work, False)
    for row in rows:
        part = load_floats(work[2], row * WIDTH) * load_floats(work[3], row * WIDTH)
        by_weight[row] += total(part * weights)
        by_column = by_column + part * terms.weights[term, row]
    store(by_weight, start, load_floats(by_weight, start) + by_column)
    _fill_matern(terms, term, span, work, True)
    for row in rows:
        part = load_floats(work[2], row * WIDTH) * load_floats(work[3], row * WIDTH)
        part = part * terms.weights[term, row]
        by_first = by_first + part * load_floats(work[0], row * WIDTH)
        by_second = by_second + part * load_floats(work[1], row * WIDTH)
    by_range[0] += terms.rates[term, 0] * total(by_first * weights)
    by_range[1] += terms.rates[term, 1] * total(by_second * weights)


@entry_point
def slopes(
    terms: MaternTerms,
    n_rows: int,
    factor: np.ndarray,
    known: np.ndarray,
    inverse: np.ndarray,
    work: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Differentiate the log likelihood by the weights, the log ranges and the noise variance.

    A change in the covariance adds half its inner product with the score, which is
    `known.T @ known` less the covariance's inverse. `inverse` is workspace.
    """
    size = terms.groups.size
    by_weight = np.zeros(terms.weights.shape)
    by_range = np.zeros(terms.rates.shape)
    by_noise = 0.0
    for start in range(0, size, WIDTH):
        panel = inverse[start // WIDTH]
        clear(panel[start * WIDTH :])
        for lane in range(WIDTH):
            panel[(start + lane) * WIDTH + lane] = 1.0
        whiten_panel(factor, panel, start, 0.0)
        score = work[3][: (start + WIDTH) * WIDTH]
        _fill_score(inverse, known, start, score)
        multiply(score[start * WIDTH :], 0.5)  # The other rows stand for their mirror images too.
        for lane in range(min(WIDTH, n_rows - start)):
            by_noise += score[(start + lane) * WIDTH + lane]
        _fill_distances(terms, terms, start, start + WIDTH, work)
        for term in range(len(terms.rates)):
            if term == terms.n_shared:
                _keep_groups(terms, start, score)
            _add_slopes(terms, term, start, work, by_weight[term], by_range[term])
    return by_weight, by_range, by_noise
