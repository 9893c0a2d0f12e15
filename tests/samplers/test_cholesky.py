import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from neuromultiscale.samplers.numerics import cholesky


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30), st.integers(0, 99))
def test_factor_follows_its_members_as_they_come_and_go(toggles, seed):
    rng = np.random.default_rng(seed)
    root = rng.standard_normal((7, 10))
    right = rng.standard_normal(7)
    matrix = root @ root.T
    factor = cholesky.empty_factor(7)
    members = []
    for index in toggles:
        if index in members:
            cholesky.remove(factor, index)
            members.remove(index)
        else:
            cholesky.append(
                factor, index, *cholesky.probe(factor, matrix[index], index, right[index])
            )
            members.append(index)
    size = len(members)
    upper = np.triu(factor.upper[:size, :size])
    assert factor.members[:size].tolist() == members
    assert_allclose(upper.T @ upper, matrix[np.ix_(members, members)], atol=1e-9)
    assert_allclose(upper.T @ factor.solved[:size], right[members], atol=1e-9)
