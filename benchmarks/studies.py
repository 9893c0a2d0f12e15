"""Several maps, several rows a subject, classes and ratings: python benchmarks studies."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from measure import data_folder, fcon1000, hcp_table, run, show
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.preprocessing import StandardScaler, scale

import neuromultiscale as nms

SEEDS = range(10)
SHORT = {"n_chains": 2, "n_draws": 150, "predict_only": True, "n_jobs": 1, "progress": False}
MEASURES = ("thickness", "area", "myelin")
THRESHOLDS = np.array([-2.0, -0.5, 0.5, 2.5])
CONDITIONS = {
    "five movements": "MOTOR:(?:lf|rf|lh|rh|t)",
    "0-back categories": "WM 0bk",
    "2-back categories": "WM 2bk",
    "gambling and emotion": "GAMBLING|EMOTION",
    "language and reasoning": "LANGUAGE|REASONING",
    "faces and shapes": "faces|fear|neut",
    "five of four tasks": "SOCIAL|cue|0bk:tools|win",
}


def three_measures() -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    found = {name: hcp_table(name) for name in MEASURES}
    tables = {name: table for name, (_, table, _) in found.items()}
    X, hierarchy = nms.combine_maps(tables, {name: each[0] for name, each in found.items()})
    return hierarchy, X, found["thickness"][2].loc[X.index]


def maps() -> None:
    """Sex from HCP thickness, area and myelin, and the same with area times 1,000."""
    hierarchy, X, phenotypes = three_measures()
    model = nms.MultiscaleClassifier(hierarchy, random_state=0)
    scores = nms.evaluate(model, X, phenotypes["Gender"]).scores
    print(len(X), "subjects\n", scores.query("metric == 'auc'").round(3).to_string(index=False))
    factors = np.where(X.columns.str.startswith("area"), 1000, 1)
    coef = model.fit(X, phenotypes["Gender"]).coef_
    predicted = model.predict_proba(X)
    model.fit(X * factors, phenotypes["Gender"])
    print(
        "Largest change of a probability", abs(model.predict_proba(X * factors) - predicted).max()
    )
    print("and of a coefficient for one SD", (abs(model.coef_ * factors - coef) * X.std()).max())


def planted_maps() -> None:
    """One parcel of thickness has a z of 7, over a simulated background in area alone, or none."""
    hierarchy, X, _ = three_measures()
    values = pd.DataFrame(scale(X), X.index, X.columns)
    area = values.filter(like="area:")
    for name, size in [("no background", 0.0), ("background", 0.7)]:
        rows = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            planted = rng.choice(values.filter(like="thickness:").columns)
            y = 7 / np.sqrt(len(X)) * values[planted] + rng.standard_normal(len(X))
            y += area @ rng.normal(0, size / np.sqrt(area.shape[1]), area.shape[1])
            model = nms.MultiscaleRegressor(hierarchy, random_state=seed, **SHORT).fit(X, y)
            findings = model.findings()
            is_true = findings["region"].isin(hierarchy.loc[planted]).groupby(findings["finding"])
            rows.append({"found": is_true.any().any(), "false findings": (~is_true.any()).sum()})
        show(name, rows)


def _abide() -> tuple[pd.DataFrame, pd.DataFrame, pd.Series, pd.Series]:
    """Return the hierarchy, and each subject's thickness, diagnosis and site."""
    folder = data_folder() / "cohorts/abide"
    desikan = nms.load_atlas("desikan")
    X = nms.load_parcel_table(folder / "{hemi}.aparc_table_thickness.tsv", desikan)
    table = pd.read_csv(folder / "Phenotypic_V1_0b_preprocessed1.csv")
    table = table.query("FILE_ID != 'no_filename'").set_index("FILE_ID").reindex(X.index)
    table = table[table["DSM_IV_TR"].between(0, 4) & X.notna().all(axis=1)]
    return desikan.hierarchy, X.loc[table.index], table["DSM_IV_TR"].astype(int), table["SITE_ID"]


def _class_problems() -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame, pd.Series]]:
    glasser = nms.load_atlas("glasser360")
    path = data_folder() / "task/hcp_conditions_glasser360.csv"
    betas = nms.load_parcel_table(path, glasser, session="condition")
    condition = betas.index.get_level_values("session").to_series(betas.index)
    for name, pattern in CONDITIONS.items():
        rows = condition.str.contains(pattern)
        yield name, glasser.hierarchy, betas[rows], condition[rows]

    hierarchy, X, diagnosis, _ = _abide()
    yield "ABIDE's diagnoses", hierarchy, X, diagnosis

    hierarchy, X, table = fcon1000()
    rows = table["site"].isin(table["site"].value_counts().index[3:8])
    yield "five sites", hierarchy, X[rows], table["site"][rows]


def classes() -> None:
    """Log loss over five folds that keep subjects whole, beside tuned multinomial regression."""
    for name, hierarchy, X, y in _class_problems():
        subjects = pd.factorize(X.index.get_level_values(0))[0]
        folds = StratifiedGroupKFold(5, shuffle=True, random_state=1)
        predicted = np.zeros((2, len(y), y.nunique()))
        for train, test in folds.split(X, y, subjects):
            model = nms.MultiscaleClassifier(hierarchy, classes=y.unique(), random_state=0, **SHORT)
            predicted[0, test] = model.fit(X.iloc[train], y.iloc[train]).predict_proba(X.iloc[test])
            values = StandardScaler().fit(X.iloc[train]).transform(X)
            inner = list(folds.split(train, y.iloc[train], subjects[train]))
            peer = LogisticRegressionCV(cv=inner, scoring="neg_log_loss", max_iter=300)
            predicted[1, test] = peer.fit(values[train], y.iloc[train]).predict_proba(values[test])
        ours, theirs = (log_loss(y, each) for each in predicted)
        print(f"{name} | {len(y)} rows, ours {ours:.3f}, scikit-learn {theirs:.3f}", flush=True)


def classes_at_new_sites() -> None:
    """Log loss for ABIDE's diagnoses, over five folds that keep sites whole."""
    hierarchy, X, diagnosis, site = _abide()
    model = nms.MultiscaleClassifier(hierarchy, classes=diagnosis.unique(), random_state=0)
    scores = nms.evaluate(model, X, diagnosis, groups=site, progress=False).scores
    print(scores.query("metric == 'log_loss'").round(3).to_string(index=False))


def ratings() -> None:
    """Five simulated ratings on HCP thickness, from one parcel with log odds of 0.7 for one SD."""
    hierarchy, X, _ = hcp_table("thickness")
    rows = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        planted = rng.choice(X.columns)
        y = np.digitize(0.7 * scale(X[planted]) + rng.logistic(size=len(X)), THRESHOLDS)
        model = nms.MultiscaleClassifier(hierarchy, ordered=True, random_state=seed).fit(X, y)
        findings = model.findings()
        found = findings[findings["region"] == planted]
        cuts = model.thresholds()
        rows.append(
            {
                "found": len(found) > 0,
                "false findings": findings["finding"].nunique() - found["finding"].nunique(),
                "effect": found["effect"].mean(),
                "effect covered": ((found["lower"] < 0.7) & (found["upper"] > 0.7)).mean(),
                "threshold error": (cuts["mean"] - THRESHOLDS).abs().mean(),
                "thresholds covered": (
                    (cuts["lower"] < THRESHOLDS) & (cuts["upper"] > THRESHOLDS)
                ).mean(),
                "converged": model.converged_,
            }
        )
    show("ratings", rows)


def planted_classes() -> None:
    """Three simulated classes on HCP thickness, and one parcel's log odds for one SD in each."""
    hierarchy, X, _ = hcp_table("thickness")
    for effects in ([0, 0, 0], [0.7, 0, 0], [-0.45, 0, 0.45]):
        rows = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            planted = rng.choice(X.columns)
            y = (np.outer(scale(X[planted]), effects) + rng.gumbel(size=(len(X), 3))).argmax(axis=1)
            model = nms.MultiscaleClassifier(hierarchy, random_state=seed, **SHORT).fit(X, y)
            findings = model.findings()
            is_true = findings["sign"] == np.sign(effects)[findings["class"]]
            is_true = (is_true & (findings["region"] == planted)).groupby(findings["finding"]).any()
            rows.append({"found": is_true.any(), "false findings": (~is_true).sum()})
        show(effects, rows)


def nesting() -> None:
    """Three simulated visits of 300 subjects of fcon1000's sites, and an unrelated outcome."""
    hierarchy, X, table = fcon1000()
    for kind in (nms.MultiscaleRegressor, nms.MultiscaleClassifier):
        rows = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            subject = rng.choice(len(X), 300, replace=False).repeat(3)
            site = pd.factorize(table["site"])[0][subject]
            visits = scale(X)[subject] + rng.normal(0, 0.5, (len(subject), X.shape[1]))
            y = rng.normal(size=site.max() + 1)[site] + rng.normal(size=len(X))[subject]
            y += rng.normal(0, 0.5, len(y))
            y = y if kind is nms.MultiscaleRegressor else y > np.median(y)
            model = kind(hierarchy, random_state=seed, **SHORT)
            row = {}
            for name, groups in [("both", np.c_[site, subject]), ("site alone", site)]:
                model.fit(visits, y, groups)
                row[name] = model.summary()["selected"].any() or len(model.findings()) > 0
            rows.append(row)
        show(f"{kind.__name__} selects or finds anything", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", nms.DataWarning)
    run(maps, planted_maps, classes, classes_at_new_sites, ratings, planted_classes, nesting)
