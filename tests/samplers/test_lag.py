"""Wide levels keep up with their moving offset, at the default number of sweeps."""

import numpy as np
import pytest

import neuromultiscale as nms

HIERARCHY = {"coarse": np.arange(60) // 4, "fine": np.arange(60)}


def fine_level(noise, **settings):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 60)) + 2 * rng.standard_normal((80, 1))
    y = X[:, 0] - X[:, 1] + X.mean(axis=1) + noise * rng.standard_normal(80)
    model = nms.MultiscaleRegressor(HIERARCHY, prior="conjugate", random_state=0, **settings)
    return model.fit(X, y).posterior_.sel(module="fine", level="fine")


def test_level_with_much_less_noise_than_the_one_before():
    usual, long = (fine_level(0.3, n_sweeps=n, n_draws=400)["noise_sd"].mean() for n in (10, 100))
    assert float(usual) == pytest.approx(float(long), rel=0.03)


def test_jumps_of_the_offset_do_not_inflate_the_coefficients():
    usual, long = (
        fine_level(1, noise_variance=1, slab_scale=[3, 0.3], n_sweeps=n, n_draws=1000)["coef"][
            ..., 15:
        ]
        for n in (10, 200)
    )
    ratio = usual.std(["chain", "draw"]) / long.std(["chain", "draw"])
    assert float(ratio.mean()) == pytest.approx(1, abs=0.02)
