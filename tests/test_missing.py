import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuromultiscale.missing import CODES, find_codes

AGES = list(np.arange(20.0, 60))
THICKNESS = list(np.linspace(2, 3, 40))


def codes_in(values):
    column = np.array(values, float)[:, np.newaxis]
    return sorted(set(column[find_codes(column)]))


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*AGES, 999, -9999, 777, -9], [-9999, -9, 777, 999]),
        ([*AGES, 999, 1e9, np.inf, np.nan], [999]),
        ([*AGES, *[-9999] * 100], [-9999]),
        ([0, 1, 0, 1, 99], [99]),
        ([1, 1, -9999], [-9999]),
        ([-9999, -9999, np.nan], [-9999]),
        ([*THICKNESS, 0, 0], [0]),
        ([*THICKNESS, *[0] * 10], []),
        ([*range(30)], []),
        ([*range(500, 1500, 7), 999], []),
        ([*range(70, 140, 2), 99], []),
        ([*range(-30, 30, 2), -9], []),
        ([99, 130, 131], []),
        ([1, 999, 1, 999], []),
    ],
)
def test_codes_are_told_from_measurements(values, codes):
    assert codes_in(values) == codes


cells = st.floats(-5, 200).map(round) | st.sampled_from([0, np.nan, 99, 999, -9, -9999, 1e7])


@given(st.lists(cells, min_size=1, max_size=60), st.randoms(use_true_random=False))
def test_only_codes_are_found_in_any_order_and_all_at_once(values, random):
    codes = codes_in(values)
    assert set(codes) <= {0, *CODES}
    assert codes_in(random.sample(values, len(values))) == codes
    assert codes_in([np.nan if value in codes else value for value in values]) == []


@given(st.integers(0, 1000), st.sampled_from([-9999, -999, 999, 9999]), st.integers(3, 100))
def test_a_planted_code_is_found_in_its_own_column(seed, code, n_rows):
    values = np.random.default_rng(seed).normal([50, 0, 2.5], [10, 1, 0.2], (n_rows, 3))
    planted = np.zeros(values.shape, bool)
    planted[seed % n_rows, seed % 3] = True
    np.testing.assert_array_equal(find_codes(np.where(planted, code, values)), planted)
