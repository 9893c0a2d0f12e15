"""Vector kernels give the right answer or refuse, whatever an array's layout and type."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from neuromultiscale.samplers.numerics import cholesky, dense, lanes, vectors
from neuromultiscale.samplers.partition import point_cloud

SIZE = 32
VALUES = np.arange(2.0 * SIZE)
STRIDED = {
    "every other": lambda values: np.repeat(values, 2)[::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "column": lambda values: np.c_[values, values][:, 0],
}


def sum_floats(values, start):
    return lanes.total(lanes.load_floats(values, start))


def greatest_integer(values, start):
    return lanes.greatest(lanes.load(values, start))


def store_floats(target, start):
    lanes.store(target, start, lanes.load_floats(VALUES, 0))


def store_integers(target, start):
    lanes.store(target, start, lanes.broadcast(7))


def prefetch(values, start):
    lanes.prefetch(values, start)


# Each access has the types that it takes, and the number of values that it reaches.
ACCESSES = {
    sum_floats: (["float32", "float64"], lanes.FLOATS),
    greatest_integer: (["int32", "int64"], lanes.LANES),
    store_floats: (["float64"], lanes.FLOATS),
    store_integers: (["int64"], lanes.LANES),
    prefetch: (["float32"], lanes.FLOATS),
}
every_access = pytest.mark.parametrize("access", ACCESSES)


def assert_refused(function, *arguments):
    with pytest.raises(numba.TypingError, match="This vector operation takes"):
        numba.njit(function)(*arguments)


@pytest.mark.parametrize("writable", [True, False])
@pytest.mark.parametrize("bits", [32, 64])
def test_loads_read_the_values_from_the_start_on(bits, writable):
    floats = VALUES.astype(f"float{bits}")
    integers = (VALUES - 50).astype(f"int{bits}")
    floats.flags.writeable = integers.flags.writeable = writable
    assert numba.njit(sum_floats)(floats, 3) == floats[3 : 3 + lanes.FLOATS].sum()
    assert numba.njit(greatest_integer)(integers, 3) == integers[2 + lanes.LANES]


@every_access
@pytest.mark.parametrize("layout", [*STRIDED, "matrix"])
def test_an_array_that_is_not_one_contiguous_row_is_refused(access, layout):
    values = VALUES.astype(ACCESSES[access][0][0])
    assert_refused(access, STRIDED.get(layout, np.atleast_2d)(values), 0)


@every_access
def test_an_array_of_another_type_is_refused(access):
    dtypes = ["bool", "int16", "int32", "uint32", "int64", "uint64", "float32", "float64", "c16"]
    for dtype in dtypes:
        if dtype not in ACCESSES[access][0]:
            assert_refused(access, VALUES.astype(dtype), 0)


@pytest.mark.parametrize("access", [store_floats, store_integers])
def test_a_store_to_a_read_only_array_is_refused(access):
    values = VALUES.astype(ACCESSES[access][0][0])
    values.flags.writeable = False
    assert_refused(access, values, 0)


@every_access
def test_with_bounds_checks_every_lane_must_be_in_range(access):
    dtypes, count = ACCESSES[access]
    checked = numba.njit(boundscheck=True)(access)
    buffer = np.zeros(6 * SIZE, dtypes[0])
    values = buffer[2 * SIZE : 4 * SIZE]
    for start in (-1, values.size - count + 1, values.size):
        with pytest.raises(IndexError):
            checked(values, start)
    assert not buffer.any()
    checked(values, 0)
    checked(values, values.size - count)


@pytest.mark.skipif(numba.config.BOUNDSCHECK, reason="Bounds are checked everywhere.")
@pytest.mark.parametrize("boundscheck", [True, False])
def test_without_bounds_checks_a_load_has_no_comparison(boundscheck):
    compiled = numba.njit(boundscheck=boundscheck, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    signature = (numba.float64[::1], numba.int64)
    function = compiled(sum_floats)
    function.compile(signature)
    assert ("icmp" in function.inspect_llvm(signature)) == boundscheck


def add_row(target, source):
    dense.add_row(target, 2.0, source)


def weigh(target, weight, source, other):
    return dense.weigh(target, weight, source, other)


def dot_rows(vector, matrix):
    dense.dot_rows(vector, matrix, np.arange(len(matrix)), np.zeros(len(matrix)))


def factorise(upper, matrix, right):
    factor = cholesky.Factor(upper, np.arange(1), np.ones(1, np.int64), right, right.copy())
    dense.factorise(factor, matrix, right, right)


def copy_factor(target, source):
    index = np.ones(1, np.int64)
    cholesky.copy_factor(
        cholesky.Factor(target, index, index, np.zeros(1), np.zeros(1)),
        cholesky.Factor(source, index, index, np.zeros(1), np.zeros(1)),
    )


def squared_distances(points):
    return lanes.least(point_cloud.squared_distances(points, 0, points, 0))


def fetch_ahead(vector):
    vectors.fetch_ahead(vector)


@pytest.mark.parametrize(
    ("kernel", "n_axes", "dtype"),
    [
        (add_row, [1, 1], float),
        (weigh, [1, 1, 1, 1], float),
        (dot_rows, [1, 2], float),
        (factorise, [2, 2, 1], float),
        (copy_factor, [2, 2], float),
        (squared_distances, [2], np.int32),
        (fetch_ahead, [1], np.float32),
    ],
)
def test_kernels_built_on_lanes_refuse_a_strided_view_as_any_argument(kernel, n_axes, dtype):
    contiguous = [np.ones((SIZE,) * count, dtype) for count in n_axes]
    numba.njit(kernel)(*contiguous)
    for index, values in enumerate(contiguous):
        strided = values.T if values.ndim == 2 else STRIDED["every other"](values)
        assert_refused(kernel, *contiguous[:index], strided, *contiguous[index + 1 :])


@numba.njit
def scalar_kernels(target, source):
    vectors.clear(target)
    vectors.assign(target, source)
    vectors.add_scaled(target, 2.0, source)
    return vectors.dot(target, source)


@pytest.mark.parametrize("layout", STRIDED)
def test_kernels_without_lanes_follow_the_strides(layout):
    target = STRIDED[layout](np.ones(VALUES.size))
    assert_allclose(scalar_kernels(target, STRIDED[layout](VALUES)), 3 * VALUES @ VALUES)
    assert_array_equal(target, 3 * VALUES)


def test_cells_do_not_depend_on_the_layout_of_the_coordinates():
    coords = np.random.default_rng(0).integers(0, 1000, (100, 6), np.int32)
    others = np.zeros(100, int), np.arange(5), np.full(5, 2**62), [5], np.arange(100)
    expected = ((coords[:, None, ::2] - coords[:5, ::2]) ** 2).sum(axis=2).argmin(axis=1)
    assert_array_equal(point_cloud.nested_cells(coords.T[::2], *others)[0], expected)
    with pytest.raises(numba.TypingError, match="This vector operation takes"):
        point_cloud.nested_cells(coords.T / 2, *others)
