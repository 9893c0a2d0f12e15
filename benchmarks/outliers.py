"""What one wild value does to a fit of real data, and skewed predictors to the network test."""

import warnings

import numpy as np
import pandas as pd
from measure import data_folder, fcon1000, run
from sklearn.metrics import r2_score

import neuromultiscale as nms
from neuromultiscale.models.response.design import ResponseDesign
from neuromultiscale.models.response.edges import regress_edges
from neuromultiscale.models.response.screening import screen_networks

SIZES = [10, 30, 1e3, 1e6]  # In SDs.
COVARIATE = "EstimatedTotalIntraCranialVol"
MODELS = "multiscale", "bmms", "ridge", "lasso"


def _spoilt(X, y, kind, row, size, rng):
    X = X.copy()
    y = y.copy()
    parcels = X.columns.drop(COVARIATE)
    sign = rng.choice([-1, 1])
    if kind == "target":
        y.iloc[row] = y.mean() + sign * size * y.std()
    elif kind == "noisy map":
        X.loc[X.index[row], parcels] += size * X[parcels].std() * rng.standard_normal(len(parcels))
    else:
        names = {"covariate": [COVARIATE], "cell": [rng.choice(parcels)], "shifted map": parcels}
        columns = X[names[kind]]
        X.loc[X.index[row], names[kind]] = columns.mean() + sign * size * columns.std()
    return X, y


def _scores_of_others(hierarchy, X, y, row):
    model = nms.MultiscaleRegressor(hierarchy, covariates=[COVARIATE])
    predictions = nms.evaluate(model, X, y, progress=False).predictions
    others = predictions.drop(X.index[row], errors="ignore")
    return pd.Series({name: r2_score(y[others.index], others[name]) for name in MODELS})


def wild() -> None:
    """the change in the other subjects' held-out R2 for age, given one wild value in fcon1000."""
    hierarchy, X, table = fcon1000()
    X = X.join(table[COVARIATE])
    y = table["age"]
    rng = np.random.default_rng(0)
    changes = {}
    for kind in ["target", "covariate", "cell", "shifted map", "noisy map"]:
        row = rng.integers(len(X))
        clean = _scores_of_others(hierarchy, X, y, row)
        for size in SIZES:
            spoilt = _spoilt(X, y, kind, row, size, rng)
            changes[kind, size] = _scores_of_others(hierarchy, *spoilt, row) - clean
    table = pd.DataFrame(changes).T
    print(table.round(4), f"Largest change: {table.abs().max(axis=None):.4f}", sep="\n")


def _p_value(X, Y, rng):
    """These are the steps of `NetworkResponseRegressor.fit` that come before its sampler."""
    edges = 1.0 * Y[:, *np.triu_indices(Y.shape[1], 1)]
    X, edges = screen_networks(X, edges, [], np.arange(Y.shape[1]))
    design = ResponseDesign.learn(X, [], are_subjects=True)
    return regress_edges(edges, design, True, rng).p_values[0]


def networks() -> None:
    """how many of each 100 null fits to HCP's networks have a whole-network p below 0.05."""
    with np.load(data_folder() / "cohorts/hcp_desikan68_connectomes.npz") as arrays:
        Y = arrays["adjacency"]
    predictors = {
        "an age of -999": lambda rng: np.append(-999, rng.uniform(22, 36, len(Y) - 1)),
        "an age of 5,000": lambda rng: np.append(5000, rng.uniform(22, 36, len(Y) - 1)),
        "lognormal, SD 3": lambda rng: rng.lognormal(0, 3, len(Y)),
        "Cauchy": lambda rng: rng.standard_cauchy(len(Y)),
    }
    for name, draw in predictors.items():
        p_values = []
        for seed in range(400):
            rng = np.random.default_rng(seed)
            p_values.append(_p_value(pd.DataFrame({"x": draw(rng)}), Y, rng))
        print(f"{name}: {(np.reshape(p_values, (-1, 100)) < 0.05).sum(axis=1)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(wild, networks)
