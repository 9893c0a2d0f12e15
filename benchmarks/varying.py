"""Varying coefficients on simulated rows and real thickness: python benchmarks varying [PART]."""

import time
import warnings

import numpy as np
import pandas as pd
from measure import data_folder, run
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.preprocessing import SplineTransformer
from threadpoolctl import threadpool_limits
from timing import BASELINE, Fit, baseline_worker, cpu_seconds, time_predictions

import neuromultiscale as nms
from neuromultiscale.datasets.surfaces import FIXED_EFFECTS, varying_surfaces

COMBINERS, HELD_OUT = ("amc", "pie", "wasp", "consensus"), 600
COLUMNS = {"space": ["east", "north"], "time": "time", "varying": ["z"]}
SHORT_CHAINS = {"n_chains": 1, "n_draws": 100, "n_jobs": 1, "progress": False}


def regressor(n_subsets, **settings):
    return nms.VaryingCoefficientRegressor(
        **COLUMNS, n_subsets=n_subsets, random_state=0, **settings
    )


def simulate(seed, n_rows):
    """The training rows and outcomes, and all that is known of those held out."""
    X, y, surfaces = varying_surfaces(seed, n_rows + HELD_OUT)
    return (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:], surfaces[n_rows:])


def scores(model, X, y, surfaces):
    lower, upper = model.predict_interval(X)
    found = {
        "MSE": ((model.predict(X) - y) ** 2).mean(),
        "covered": ((lower < y) & (y < upper)).mean(),
    }
    for term, truth in surfaces.items():
        own = model.predict_coef(X, term)
        found[f"{term} MSE"] = ((own["mean"] - truth) ** 2).mean()
        found[f"{term} covered"] = truth.between(own["lower"], own["upper"]).mean()
    fixed = model.summary().set_index("term")
    for term, truth in FIXED_EFFECTS.items():
        found[f"fixed {term} covered"] = float(fixed["lower"][term] < truth < fixed["upper"][term])
    return found | {"fixed x SD": fixed["sd"]["x"], "converged": float(model.converged_)}


def show(rows):
    print(pd.DataFrame(rows).T.round(3).to_string(), flush=True)


def _gaussian_process(X, y, new):
    """Time scikit-learn's estimate of one Matern process over all the columns, at its mode."""
    kernel = 1.0 * kernels.Matern(np.ones(X.shape[1])) + kernels.WhiteKernel()
    peer = GaussianProcessRegressor(kernel, normalize_y=True)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return {
            "fit": cpu_seconds(peer.fit, X, y),
            "predict": cpu_seconds(peer.predict, new),
            "intervals": cpu_seconds(peer.predict, new, return_std=True),
        }


def speed():
    """CPU seconds to fit, and to predict 600 rows, beside scikit-learn's Gaussian process."""
    for n_rows, n_sets in ((150, 5), (600, 2)):
        rows = {}
        for seed in range(11, 11 + n_sets):
            (X, y), (new, *_) = simulate(seed, n_rows)
            fit = Fit("VaryingCoefficientRegressor", COLUMNS, X, y)
            rows["ours", seed] = time_predictions(fit, new)
            rows["scikit-learn", seed] = _gaussian_process(X, y, new)
            if BASELINE:
                rows["earlier", seed] = (
                    baseline_worker().submit(time_predictions, fit, new).result()
                )
        means = pd.DataFrame(rows).T.astype(float).groupby(level=0).mean()
        print(means.rename_axis(f"{n_rows} rows").round(4).to_string(), flush=True)


def against_full():
    """1,500 rows in 6 subsets, beside the full model."""
    training, held_out = simulate(11, 1500)
    divided, whole = regressor(6).fit(*training), regressor(1).fit(*training)
    models = {name: divided.recombined(name) for name in COMBINERS} | {"full": whole}
    show({name: scores(model, *held_out) for name, model in models.items()})


def _surfaces(seed):
    X, y, _ = varying_surfaces(seed, 240)
    return X, y, FIXED_EFFECTS


def _visits(seed):
    """Simulate 24 subjects at 8 ages, who differ in their level and in their slope on x."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(range(24), 8)
    X = pd.DataFrame({"subject": subject, "sex": subject % 2, "age": rng.random(subject.size)})
    X["x"] = rng.standard_normal(len(X))
    levels, slopes = rng.normal([0, -1], [1, 0.3], (24, 2))[subject].T
    y = np.sin(6 * X["age"]) + 0.5 * X["sex"] + levels + slopes * X["x"]
    return X, y + rng.normal(0, 0.5, len(X)), {"sex": 0.5, "x": -1.0}


def _coverage(model, simulate):
    rows = []
    for seed in range(11, 61):
        X, y, truth = simulate(seed)
        with warnings.catch_warnings(action="ignore"):
            fixed = model.fit(X, y).summary().set_index("term").loc[list(truth)]
        rows.append(fixed.assign(truth=pd.Series(truth)))
    for term, fits in pd.concat(rows).groupby("term"):
        count = fits["truth"].between(fits["lower"], fits["upper"]).sum()
        lower, upper = stats.binomtest(count, len(fits)).proportion_ci()
        error = np.sqrt(((fits["mean"] - fits["truth"]) ** 2).mean())
        print(
            f"{model.n_subsets} subsets, {term}: {count} of {len(fits)} ({lower:.2f} to "
            f"{upper:.2f}), mean SD {fits['sd'].mean():.3f}, RMS error {error:.3f}",
            flush=True,
        )


def fixed_effects():
    """How often the 95% intervals cover, in 50 small simulated sets of each of two kinds."""
    for n_subsets in (1, 4):
        _coverage(regressor(n_subsets, **SHORT_CHAINS), _surfaces)
    print("Given the true covariance:")
    ranges = {"space_range": [0.4, 0.25], "time_range": [1, 0.6]}
    known = {"cross": [[1, 0.5], [0.5, 1]], "noise_sd": 1, **ranges}
    _coverage(regressor(1, covariance=known, n_jobs=1, progress=False), _surfaces)
    print("With groups:")
    for n_subsets in (1, 3):
        model = regressor(n_subsets, groups="subject", **SHORT_CHAINS)
        _coverage(model.set_params(space=None, time="age", varying=None), _visits)


def _fcon1000():
    """Return thickness as the mean of the hemispheres, the subjects, and the parcels' places."""
    atlas = nms.load_atlas("destrieux")
    path = data_folder() / "cohorts/fcon1000_destrieux_thickness.csv"
    with warnings.catch_warnings(action="ignore"):
        maps = nms.load_parcel_table(path, atlas)
    maps = maps.T.groupby(maps.columns.str[2:]).mean().T
    places = nms.centroid_layout(atlas).coords.loc["L_" + maps.columns, ["x", "y", "z"]]
    people = pd.read_csv(path, index_col=0).loc[maps.index, ["age", "sex", "site"]]
    return maps, people, places.set_axis(maps.columns)


def _rows(people, places):
    """Make a row for each subject and parcel."""
    return people.rename_axis("subject").reset_index().merge(places, how="cross")


def _by_parcel(maps, people, train, n_knots):
    """Fit each parcel by least squares, and return everyone's age curve and other effects."""
    spline = SplineTransformer(n_knots, 3 if n_knots > 2 else 1, extrapolation="linear")
    ages = spline.fit(people.loc[train, ["age"]]).transform(people[["age"]])
    others = pd.get_dummies(people.drop(columns="age"), dtype=float)
    others -= others[train].mean()
    coef = np.linalg.lstsq(np.c_[ages, others][train], maps[train])[0]
    by_age, by_others = np.split(coef, [ages.shape[1]])
    return ages @ by_age, others.to_numpy() @ by_others


def _fit_thickness(people, maps, places):
    model = nms.VaryingCoefficientRegressor(
        space=list(places), time="age", groups="subject", random_state=0, **SHORT_CHAINS
    )
    seconds = cpu_seconds(model.fit, _rows(people, places), maps.to_numpy().ravel())
    print(f"{maps.size:,} rows in {model.n_subsets_} subsets: {seconds:.0f} CPU seconds")
    return model


def _compare(predictions, maps, train):
    baseline = ((maps[~train] - maps[train].mean()) ** 2).mean(axis=None)
    for name, predicted in predictions.items():
        error = ((maps[~train] - predicted) ** 2).mean(axis=None)
        print(f"{name}: RMS error {error**0.5:.4f} mm, R2 {1 - error / baseline:.3f}", flush=True)


def thickness():
    """Real thickness by place and age at 23 sites, in batches, against a spline for each parcel."""
    maps, people, places = _fcon1000()
    train = np.random.default_rng(11).permutation(len(maps)) % 5 > 0
    start = time.process_time()
    curves, others = _by_parcel(maps, people, train, 3)
    print(f"The splines: {time.process_time() - start:.2f} CPU seconds")
    offsets = others + maps[train].mean().to_numpy()
    batch = pd.qcut(people["age"][train].rank(method="first"), 12, labels=False)
    means = (maps - offsets)[train].groupby(batch).mean()
    model = _fit_thickness(people.loc[train, ["age"]].groupby(batch).mean(), means, places)

    ages, which = np.unique(people["age"][~train].round(), return_inverse=True)
    grid = _rows(pd.DataFrame({"age": ages}), places)
    ours = model.predict_coef(grid, "intercept")["mean"].to_numpy().reshape(len(ages), -1)[which]
    predictions = {"ours": ours + offsets[~train], "splines": (curves + others)[~train]}
    predictions["lines"] = sum(_by_parcel(maps, people, train, 2))[~train]
    _compare(predictions, maps, train)
    theirs = (curves + others - offsets)[~train]
    agreement = np.median(stats.pearsonr(ours, theirs).statistic)
    gap = np.sqrt(((ours - theirs) ** 2).mean())
    print(f"The curves: median r {agreement:.3f}, RMS difference {gap:.3f} mm")


def few_subjects():
    """The same in 24 subjects of one site, with a row for each subject and parcel."""
    maps, people, places = _fcon1000()
    people = people[people["site"] == "ICBM"].drop(columns="site")
    maps = maps.loc[people.index]
    train = np.random.default_rng(11).permutation(len(maps)) < 24
    model = _fit_thickness(people[train], maps[train], places)
    new = _rows(people[~train], places)
    predictions = {"ours": model.predict(new).reshape(maps[~train].shape)}
    for name, n_knots in {"splines": 3, "lines": 2}.items():
        predictions[name] = sum(_by_parcel(maps, people, train, n_knots))[~train]
    _compare(predictions, maps, train)
    lower, upper = model.predict_interval(new)
    observed = maps[~train].to_numpy().ravel()
    print(f"Covered: {((lower < observed) & (observed < upper)).mean():.3f}")


def growth():
    """CPU time in one process at 275 rows a subset."""
    for n_subsets in (4, 8, 16):
        (training, _), model = simulate(11, 275 * n_subsets), regressor(n_subsets, n_jobs=1)
        seconds = cpu_seconds(model.fit, *training)
        print(f"{275 * n_subsets:,} rows: {seconds:.0f} s, {seconds / n_subsets:.2f} s a subset")


if __name__ == "__main__":
    run(speed, against_full, fixed_effects, thickness, few_subjects, growth)
