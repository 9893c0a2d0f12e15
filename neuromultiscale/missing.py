"""Numbers that stand for a missing value: conventional codes, and zero in a positive measure."""

import numpy as np

# Studies write a run of one digit, such as 999 or -8888, or count down from one, as in 997.
_LONG_CODES = [
    *(int(digit * length) for digit in "56789" for length in range(3, 10)),
    *(10**length - step for length in range(3, 10) for step in (2, 3)),
    *(999.9, 999.99, 9999.9, 9999.99),
]
CODES = np.array([99, -9, -77, -88, -97, -98, -99, *_LONG_CODES, *np.negative(_LONG_CODES)])
# These are codes too, as in ADNI and UK Biobank, but only far below a positive measure.
_SMALL_CODES = np.arange(-8, 0)

MOST_ZEROS = 0.05  # As a share of the values. More of them are taken to be measurements.
_NEVER_MEASURED = -999  # Such a code, or a lower one, needs no other values to compare with.
_LEAST_DISTINCT = 10  # With fewer values, a column is a count or a rating, and can be zero.


def least_gap(code: np.ndarray | float, width: np.ndarray | float) -> np.ndarray:
    """Say how far a code must lie from values whose range has this width, to be missing."""
    return np.maximum(width / 2, np.abs(code) / 4)


def _is_far(code: float, others: np.ndarray) -> bool:
    """Say whether the nearest of the sorted other values is over half their range away."""
    trimmed = len(others) // 100 + (len(others) >= 20)  # One wild value must not hide a code.
    width = others[-1 - trimmed] - others[trimmed]
    factor = 1 if len(others) >= _LEAST_DISTINCT else 2  # A few values understate a range.
    return bool(abs(others - code).min() > least_gap(factor * code, width))


def _codes_in(column: np.ndarray, is_conventional: np.ndarray, most_zeros: float) -> list[float]:
    others = np.sort(column[~is_conventional & np.isfinite(column)])
    conventional = np.unique(column[is_conventional])
    if not len(others):
        return list(conventional[conventional <= _NEVER_MEASURED])
    codes = []
    positive = others[others > 0]
    low = np.unique(others[others <= 0])
    is_positive = np.isin(low, [*_SMALL_CODES, 0]).all()
    if is_positive and len(np.unique(positive)) >= _LEAST_DISTINCT and _is_far(0, positive):
        has_few_zeros = _are_few((others == 0).sum(), len(others), most_zeros)
        codes += [code for code in low if code < 0 or has_few_zeros]
        others = others[~np.isin(others, codes)]
    for code in conventional:
        is_impossible = code < 0 <= others[0] and len(others) >= _LEAST_DISTINCT
        # Beside only one other value, a positive code may well be the label of a second class.
        can_be_code = code < 0 or others[0] < others[-1]
        if is_impossible or (can_be_code and _is_far(code, others)):
            codes.append(code)
    return codes


def _are_few(n_zeros: np.ndarray | int, n_values: int, share: float) -> np.ndarray:
    return np.less_equal(n_zeros, max(2, share * n_values))


def find_codes(values: np.ndarray, most_zeros: float = MOST_ZEROS) -> np.ndarray:
    """Say which cells of a (rows, columns) matrix of floats stand for a missing value.

    A conventional code does so if it is far from all the other values of its column, or is the
    only kind of negative value there. Far below a positive measure, so do -1 to -8, and zeros
    if they are at most two, or the share `most_zeros` of the column.
    """
    is_conventional = np.zeros(values.shape, bool)
    is_large = np.fmax.reduce(abs(values), initial=0) >= abs(CODES).min()
    is_conventional[:, is_large] = np.isin(values[:, is_large], CODES)
    n_zeros = (values == 0).sum(axis=0)
    has_few_zeros = (n_zeros > 0) & _are_few(n_zeros, len(values), most_zeros)
    has_small_code = np.isin(np.fmin.reduce(values, initial=0), _SMALL_CODES)
    is_suspect = is_conventional.any(axis=0) | has_few_zeros | has_small_code
    is_code = np.zeros(values.shape, bool)
    for index in np.flatnonzero(is_suspect):
        column = values[:, index]
        codes = _codes_in(column, is_conventional[:, index], most_zeros)
        is_code[:, index] = np.isin(column, codes)
    return is_code
