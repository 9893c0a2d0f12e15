"""PARAFAC regression beside its peers: python benchmarks parafac [PART]."""

import copy
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import coverage, run, show
from scipy.ndimage import gaussian_filter
from targets import _space_net
from timing import cpu_seconds, time_process

import neuromultiscale as nms
from neuromultiscale.datasets import problems

warnings.simplefilter("ignore")


def without_departures(model):
    """Give the map of `departures=False` from the same chains."""
    state = model._state
    state = replace(state, departure_sd=np.zeros(state.coef.size))
    return copy.copy(model).restore(model.posterior_, state)


def _parafac(problem, random_state=0):
    model = nms.ParafacRegressor(random_state=random_state)
    seconds = cpu_seconds(model.fit, problem.X, problem.y)
    low_rank = coverage(without_departures(model), problem.truth)
    return {
        "CPU s": seconds,
        "MSE of B": ((model.coef_ - problem.truth) ** 2).mean(),
        "test MSE": ((model.predict(problem.X_test) - problem.y_test) ** 2).mean(),
        **coverage(model, problem.truth),
        **{f"{name} without departures": share for name, share in low_rank.items()},
        **model.diagnostics_,
    }


def tensorly():
    """Its CP regression on the image problem, tuned on the true coefficients."""
    from tensorly.regression import CPRegressor

    problem, errors = problems.image(), {}
    for rank in (2, 3, 5, 8, 12):
        for ridge in (100, 1000, 10_000, 30_000, 100_000):
            peer = CPRegressor(rank, reg_W=ridge, random_state=0, verbose=0)
            coef = peer.fit(problem.X, problem.y).weight_tensor_
            errors[rank, ridge] = ((coef - problem.truth) ** 2).mean()
    print("tensorly: rank and ridge", best := min(errors, key=errors.get), f"{errors[best]:.4f}")
    print(f"At rank 3 and ridge 100: {errors[3, 100]:.4f}", flush=True)


def speed():
    """The defaults on the image problem with three seeds, beside SpaceNet TV-L1, once compiled."""
    problem = problems.image()
    nms.ParafacRegressor(n_chains=1, n_draws=8, random_state=0).fit(problem.X, problem.y)
    peer = _space_net(problem)
    show("SpaceNet", [peer])
    for seed in range(3):
        fit = _parafac(problem, random_state=seed)
        show(f"seed {seed}", [fit | {"ratio": fit["CPU s"] / peer["cpu"]}])


def images():
    """The defaults on a volume, and on a noisy image."""
    show("20 x 20 x 20", [_parafac(problems.volume())])
    show("noise variance 10,000", [_parafac(problems.image(noise=100))])


def _shapes():
    """None of these was used in designing the departures."""
    i, j, k = np.indices((14, 14, 14)) - 6.5
    row, column = np.indices((28, 28)) - 13.5
    radius = np.hypot(row, column)
    return {
        "oblique ellipsoid": 1.0 * ((i + j) ** 2 / 60 + (i - j) ** 2 / 16 + k**2 / 12 < 1),
        "two balls": 1.0 * ((abs(i) - 3.5) ** 2 + (j - i / 2) ** 2 + k**2 < 8) * np.sign(i),
        "cone": (1 - np.sqrt(i**2 + j**2 + k**2) / 5).clip(0),
        "box": 1.0 * ((abs(i - 1) < 3) & (abs(j) < 2) & (abs(k + 2) < 4)),
        "ring, 2D": 1.0 * ((radius > 5) & (radius < 10)),
        "triangle, 2D": 1.0 * ((row < 8) & (column > -8) & (row > column)),
    }


def _intervals(model, truth):
    """The interval score is the width plus 40 times any miss (Gneiting and Raftery 2007)."""
    lower, upper = model.coef_interval()
    miss = (lower - truth).clip(0) + (truth - upper).clip(0)
    selected = model.sign_probability() >= 0.95
    return {
        "MSE of B": ((model.coef_ - truth) ** 2).mean(),
        **coverage(model, truth),
        "width": (upper - lower).mean(),
        "interval score": (upper - lower + 40 * miss).mean(),
        "found": selected[truth != 0].mean(),
        "false share": selected[truth == 0].sum() / max(selected.sum(), 1),
    }


def shapes():
    """160 simulated subjects and one chain of 200 draws, with departures and without."""
    for number, (name, truth) in enumerate(_shapes().items()):
        for noise in (0.15, 0.5):  # Its SD, over the signal's.
            rng = np.random.default_rng([number, round(100 * noise)])
            X = gaussian_filter(
                rng.standard_normal((160, *truth.shape)), 1, axes=range(1, truth.ndim + 1)
            )
            y = np.tensordot(X, truth, truth.ndim)
            y += noise * y.std() * rng.standard_normal(len(y))
            model = nms.ParafacRegressor(n_chains=1, n_draws=200, random_state=0).fit(X, y)
            show(f"{name}, noise {noise}", [_intervals(model, truth)])
            show("    without", [_intervals(without_departures(model), truth)])


_LARGE_PARAFAC = """
import numpy as np, neuromultiscale as nms
from scipy.ndimage import gaussian_filter
rng, X = np.random.default_rng(0), np.empty((250, 64, 64, 64), np.float32)
for own in X:
    own[:] = gaussian_filter(rng.standard_normal(own.shape), 3)
truth = 1.0 * (((np.indices((64, 64, 64)) - 20) ** 2).sum(axis=0) < 100)
y = np.array([(own * truth).sum() for own in X])
y += 0.3 * y.std() * rng.standard_normal(250)
model = nms.ParafacRegressor(random_state=0).fit(X[:150], y[:150])
r = np.corrcoef(model.coef_.ravel(), truth.ravel())[0, 1]
print(f"r with the truth {r:.2f}, test R2 {model.score(X[150:], y[150:]):.2f}", model.diagnostics_)
"""


def large():
    """150 simulated subjects of 64 x 64 x 64, in a process that also holds 100 to test on."""
    process = time_process(["-c", _LARGE_PARAFAC], Path.cwd())
    print(process.output, process, sep="\n", flush=True)


if __name__ == "__main__":
    run(speed, tensorly, images, shapes, large)
