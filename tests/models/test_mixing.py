"""The diagnostics against ArviZ's."""

import numpy as np
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from neuromultiscale.models.inference.diagnostics import diagnose


@given(st.integers(1, 5), st.integers(8, 400), st.integers(0, 99))
def test_r_hat_and_ess_are_those_of_arviz(n_chains, n_draws, seed):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((5, n_chains, n_draws))
    series = [
        lfilter([1], [1, -lag], own)
        for lag, own in zip([-0.7, 0, 0.5, 0.9, 0.999], noise, strict=True)
    ]
    apart = noise[0] + np.arange(n_chains)[:, None]
    draws = np.dstack([*series, apart, series[2].clip(0.3), 1.0 * (series[3] > 0)])
    draws = draws[..., np.ptp(draws, axis=(0, 1)) > 0]
    chains = draws[0, n_draws % 2 :].reshape(2, -1, draws.shape[2]) if n_chains == 1 else draws
    found = diagnose(draws)
    with np.errstate(all="ignore"):
        assert_allclose(found.ess, array_stats.ess(draws, chain_axis=0, draw_axis=1), rtol=1e-8)
        expected = array_stats.rhat(chains, chain_axis=0, draw_axis=1)
    assert_allclose(found.r_hat.clip(max=1e6), expected.clip(max=1e6), rtol=1e-8)
