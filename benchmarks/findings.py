"""Where the default finds effects, and at what scale: python benchmarks findings [PART].

The maps are real. The outcomes are simulated, except in `hands` and `tasks`.
"""

import tempfile
import warnings
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
from measure import data_folder, fcon1000, hcp_table, run
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neuromultiscale as nms
from neuromultiscale.datasets import problems
from neuromultiscale.models.multiscale.candidates import twin_pairs
from neuromultiscale.plotting.descriptions import has_signal
from neuromultiscale.study.inputs.options import DemoOptions

SEEDS = {"0-11": range(12), "12-23": range(12, 24)}
PLANTED = {
    "one parcel": ((3,), 0),
    "four effects": ((1, 2, 3, 3), 0),
    "and a background": ((1, 2, 3, 3), 0.5),
}
UNPLANTED = {"nothing": ((), 0), "a background": ((), 0.5), "a faint background": ((), 0.07)}


def _tally(model, planted, hierarchy) -> Counter:
    """A finding is false if it touches no planted region of its sign."""
    rows = model.findings()
    inside = np.array([hierarchy[row.level] == row.region for row in rows.itertuples()], bool)
    inside = inside.reshape(len(rows), len(hierarchy))
    n_rows = rows["finding"].map(rows["finding"].value_counts())
    touches = np.zeros(len(rows), bool)
    tally = Counter(planted=len(planted.effects), findings=rows["finding"].nunique())
    for level, region, sign in planted.effects:
        truth = (hierarchy.iloc[:, level] == region).to_numpy()
        touches |= (inside & truth).any(axis=1) & (rows["sign"] == sign)
        is_it = (inside == truth).all(axis=1) & (rows["sign"] == sign) & ~rows["bilateral"]
        size = sign * np.sqrt(50 / len(planted.y))
        tally["held"] += is_it.any()
        tally["exact"] += (is_it & (n_rows == 1)).any()
        tally["covered"] += (is_it & (rows["lower"] < size) & (size < rows["upper"])).any()
    tally["false"] = tally["findings"] - rows.loc[touches, "finding"].nunique()
    tally["signal"] = has_signal(model)
    tally["fits with a finding"] = len(rows) > 0
    return tally


def _planted(cases: dict, inferences: tuple[str, ...]) -> None:
    totals = {}
    for measure in ("thickness", "myelin"):
        hierarchy, X, _ = hcp_table(measure)
        X = X.to_numpy()
        levels = [hierarchy[level].to_numpy() for level in hierarchy]
        for case, seeds in product(cases, SEEDS):
            total = totals[measure, case, seeds] = Counter()
            for seed, inference in product(SEEDS[seeds], inferences):
                planted = problems.planted_on_maps(X, levels, seed, *cases[case])
                model = nms.MultiscaleRegressor(hierarchy, inference=inference, random_state=seed)
                model.fit(X, planted.y)
                error = (X @ (model.coef_ - planted.truth)).var()
                total[f"error, {inference}"] += error / len(SEEDS[seeds])
                total["unconverged"] += inference == "joint" and not model.converged_
                total.update(_tally(model, planted, hierarchy) if inference == "joint" else {})
    print(pd.DataFrame(totals, dtype=float).T.to_string(float_format="{:.4g}".format))


def planted() -> None:
    """planted effects that are a finding alone, in a finding, and in its interval."""
    _planted(PLANTED, ("joint", "modular"))


def unplanted() -> None:
    """findings when no focal effect was planted."""
    _planted(UNPLANTED, ("joint",))


def _is_one_sided(rows: pd.DataFrame, hierarchy: pd.DataFrame) -> bool:
    """Whether there are regions, and all lie in one hemisphere."""
    inside = [hierarchy[row.level] == row.region for row in rows.itertuples()]
    return len({hierarchy.iloc[parcels.argmax(), 0] for parcels in inside}) == 1


def sides() -> None:
    """fits that give an effect on both sides to one of them, and that find it on both."""
    cohorts = {name: hcp_table(name)[:2] for name in ("thickness", "myelin")}
    for name, (hierarchy, X) in (cohorts | {"fcon1000": fcon1000()[:2]}).items():
        for level in hierarchy:
            regions = hierarchy[level].unique()
            pairs = twin_pairs(regions)
            tally = Counter()
            for seed in range(12) if pairs else ():
                rng = np.random.default_rng(seed)
                both = regions[list(pairs[rng.integers(len(pairs))])]
                total = X.to_numpy() @ hierarchy[level].isin(both)
                y = 0.3 * total / total.std() + 0.91**0.5 * rng.standard_normal(len(X))
                model = nms.MultiscaleRegressor(hierarchy, random_state=seed).fit(X, y)
                tally["fits"] += 1
                tally["found on one side"] += _is_one_sided(model.findings(), hierarchy)
                selected = model.summary().query("selected")
                tally["selected on one side"] += _is_one_sided(selected, hierarchy)
                tally["bilateral"] += int(model.findings()["bilateral"].any())
            print(name, level, dict(tally), flush=True)


def hands() -> None:
    """right against left hand in HCP's task maps, with the subjects as groups."""
    atlas = nms.load_atlas("glasser360")
    table = pd.read_csv(data_folder() / "task/hcp_conditions_glasser360.csv")
    table = table[table["condition"].isin(["MOTOR:lh", "MOTOR:rh"])]
    for seed in range(5):
        model = nms.MultiscaleClassifier(atlas.hierarchy, random_state=seed)
        model.fit(table[atlas.parcels], table["condition"], table["Subject"])
        print(model.findings().drop_duplicates("finding").round(3).to_string(header=not seed))


def demo() -> None:
    """the demo's cohort for ten seeds: planted effects that are a finding alone, and other rows."""
    atlas = nms.load_atlas(DemoOptions.atlas)
    for seed in range(10):
        with tempfile.TemporaryDirectory() as scratch:
            cohort = nms.simulate_hcp(scratch, atlas, seed=seed)
            maps = nms.load_hcp(cohort.root, task="social", contrast="TOM-RANDOM")
            X = nms.parcellate(maps, atlas)
            y = nms.load_phenotypes(cohort.phenotypes).loc[X.index, "Score"]
        rows = nms.MultiscaleRegressor(atlas.hierarchy, random_state=seed).fit(X, y).findings()
        is_planted = [
            np.sign(cohort.planted[row.level][atlas.hierarchy[row.level] == row.region])
            .eq(row.sign)
            .all()
            for row in rows.itertuples()
        ]
        print(
            seed,
            {"planted": sum(is_planted), "other rows": len(rows) - sum(is_planted)},
            flush=True,
        )


def _fold_scores(hierarchy, X, y) -> pd.Series:
    is_binary = y.nunique() == 2
    y = 1.0 * (y == y.max()) if is_binary else y
    ours = (nms.MultiscaleClassifier if is_binary else nms.MultiscaleRegressor)(hierarchy)
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 6, 33)))
    metric = roc_auc_score if is_binary else r2_score
    folds = (StratifiedKFold if is_binary else KFold)(5, shuffle=True, random_state=0)
    rows = []
    for seed, (train, test) in enumerate(folds.split(X, y)):
        training = X.iloc[train], y.iloc[train]
        joint = ours.set_params(random_state=seed).fit(*training).predict_expected(X.iloc[test])
        peer = ridge.fit(*training).predict(X.iloc[test])
        rows.append({"joint": metric(y.iloc[test], joint), "ridge": metric(y.iloc[test], peer)})
    return pd.DataFrame(rows).mean()


def tasks() -> None:
    """five-fold AUC or R2 on ten real tasks, beside tuned ridge."""
    targets = dict.fromkeys(["thickness", "area", "myelin"], ("Gender", "CogTotalComp_Unadj"))
    targets |= {"activation": ("Gender", "WM_Task_Acc"), "fcon1000": ("age", "sex")}
    scores = {}
    for name in targets:
        hierarchy, X, phenotypes = fcon1000() if name == "fcon1000" else hcp_table(name)
        for target in targets[name]:
            y = phenotypes[target].dropna()
            scores[name, target] = _fold_scores(hierarchy, X.loc[y.index], y)
    table = pd.DataFrame(scores).T.eval("difference = joint - ridge")
    print(table.round(4), f"Mean difference: {table['difference'].mean():.4f}", sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(planted, unplanted, sides, hands, demo, tasks)
