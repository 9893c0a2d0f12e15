"""PARAFAC regression beside its peer: python benchmarks parafac [PART]."""

import time
import warnings
from pathlib import Path

from measure import coverage, run, show, whole_process

import neuromultiscale as nms
from neuromultiscale.datasets import problems

warnings.simplefilter("ignore")


def _parafac(problem, **settings):
    start = time.process_time()
    model = nms.ParafacRegressor(random_state=0, **settings).fit(problem.X, problem.y)
    return {
        "CPU s": time.process_time() - start,
        "MSE of B": ((model.coef_ - problem.truth) ** 2).mean(),
        "test MSE": ((model.predict(problem.X_test) - problem.y_test) ** 2).mean(),
        **coverage(model, problem.truth),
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


def images():
    """PARAFAC on the same problem, and on two others."""
    problem = problems.image()
    show("rank 10", [_parafac(problem)])
    show("rank 20", [_parafac(problem, rank=20)])
    show("smooth=False, 1,000 draws", [_parafac(problem, smooth=False, n_draws=1000)])
    show("noise variance 10,000", [_parafac(problems.image(noise=100))])
    show("20 x 20 x 20", [_parafac(problems.volume())])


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
    whole_process(["-c", _LARGE_PARAFAC], Path.cwd())


if __name__ == "__main__":
    run(tensorly, images, large)
