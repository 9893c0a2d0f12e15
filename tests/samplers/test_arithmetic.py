"""The kernels' generator, exponential and linear algebra, against numpy's."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neuromultiscale.samplers.core.stream import Stream
from neuromultiscale.samplers.numerics import dense
from neuromultiscale.samplers.numerics.cholesky import empty_factor
from neuromultiscale.samplers.numerics.vectors import decay, padded_zeros
from neuromultiscale.samplers.partition.point_cloud import nested_cells


@numba.njit
def uniforms(words, rng):
    stream = Stream(words, rng)
    return np.array([stream.random() for _ in range(1000)])


@numba.njit
def decays(sizes):
    return np.array([decay(size) for size in sizes])


@numba.njit
def factorise(rows, members, gram, factor, ridge, right):
    for row in members:
        dense.dot_rows(rows[row], rows, members, gram[row])
    dense.factorise(factor, gram, ridge, right)


def test_stream_is_numpys_sfc64():
    rng = np.random.Generator(np.random.SFC64(5))
    assert_array_equal(uniforms(rng.bit_generator.state["state"]["state"], rng), rng.random(1000))


def test_decay_is_the_exponential():
    sizes = np.append(0, np.geomspace(1e-12, 700, 100_000))
    assert_allclose(decays(sizes), np.exp(-sizes), rtol=2e-13)
    assert 0 < decays(np.array([np.inf]))[0] < 1e-300


@given(st.integers(1, 70), st.integers(1, 90))
def test_products_and_factor_whatever_lay_in_the_matrices_before(size, length):
    rng = np.random.default_rng(size)
    factor = empty_factor(70)
    rows = padded_zeros(size, length, dtype=float)
    gram, right = np.full((2, 80, 80), np.nan)
    rows[:, :length] = rng.standard_normal((size, length))
    right[0, :size] = rng.random(size)
    ridge = rng.uniform(0.1, 2, size)
    factor.size[0] = size
    factor.upper[:] = np.nan
    factorise(rows, np.arange(size), gram, factor, ridge, right[0])
    lower = np.linalg.cholesky(rows @ rows.T + np.diag(ridge))
    assert_allclose(np.triu(factor.upper[:size, :size]), lower.T, atol=1e-9)
    assert_allclose(factor.solved[:size], np.linalg.solve(lower, right[0, :size]), atol=1e-9)


@given(st.integers(1, 3), st.integers(12, 200), st.sampled_from([6, 2**18]))
def test_points_join_the_nearest_centre_of_their_parent(n_axes, n_points, side):
    rng = np.random.default_rng(n_points)
    coords = np.unique(rng.integers(0, side, (n_points, n_axes), np.int32), axis=0)
    centres = rng.permutation(len(coords))[:12]
    points = np.arange(len(coords))
    counts = [2, len(centres)]
    parents = np.zeros(len(coords), int)
    limits = np.append(2**62, rng.choice([2**62, side**2 // 9], len(centres) - 1))
    found = nested_cells(np.ascontiguousarray(coords.T), parents, centres, limits, counts, points)
    for count, cells in zip(counts, found, strict=True):
        in_use = centres[:count]
        gaps = ((coords[:, None].astype(int) - coords[in_use]) ** 2).sum(axis=2)
        is_reached = (parents[:, None] == parents[in_use]) & (gaps <= limits[:count])
        parents = np.where(is_reached, gaps * 1000 + in_use, 2**62).argmin(axis=1)
        assert_array_equal(cells, parents)
