"""Stores a small model of each kind, fitted to simulated data, with what it says.

Run it once for each new format version: python tests/stored/write.py. Never rewrite an older one.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import neuromultiscale as nms
from neuromultiscale.models.core.storage import FORMAT_VERSION
from neuromultiscale.several_maps import combine_hierarchies

SHORT = {"n_chains": 2, "n_draws": 8, "random_state": 0}
LEVELS = pd.DataFrame({"side": list("LLLRRR"), "parcel": list("abcdef")}, list("abcdef"))


def inputs(name, kind=None):
    """Its `X` and `y`. They come from no random generator, whose stream could change."""
    values = np.sin(np.arange(60 * 36).reshape(60, 36) ** 2.0 % 1009)
    table = pd.DataFrame(values[:, :8], columns=[*"abcdef", "age", "site"])
    table["site"], y = np.where(table["site"] > 0, "Köln", "Lund"), values[:, [0, 1, 6, 9]].sum(1)
    if "Response" in name:
        Y = values.reshape(60, 6, 6) + values[:, 6, None, None] * np.outer(*[np.arange(6) < 3] * 2)
        return table[["age", "site"]], Y + Y.mT
    if kind in ("ordered", "unordered"):
        maps = {
            "first": table[[*"abcdef"]],
            "second": pd.DataFrame(values[:, 9:15], None, [*"abcdef"]),
        }
        X = nms.combine_maps(maps, LEVELS)[0].join(table[["age", "site"]])
        return X, np.array(["low", "middle", "high"])[np.digitize(values[:, 0], [-0.4, 0.4])]
    X = table[["a"]] if name.startswith("FreeKnot") else table
    return X, np.where(y > 0, "patient", "control") if name.endswith("Classifier") else y


def estimators():
    adjusted = {"covariates": ["age", "site"]}
    grid = adjusted | {"mask": np.ones((2, 3), bool), "regions": LEVELS}
    for family, settings in {
        "Multiscale": adjusted | {"hierarchy": LEVELS},
        "Functional": adjusted | {"n_moves": 200},
        "Voronoi": grid | {"n_moves": 200},
        "Parafac": grid | {"rank": 2},
        "Monomer": {"n_moves": 100},
    }.items():
        for outcome in ("Regressor", "Classifier"):
            yield getattr(nms, family + outcome)(**settings, **SHORT)
    yield nms.FreeKnotRegressor(n_moves=100, **SHORT)
    yield nms.TensorResponseRegressor(covariates=["site"], rank=2, n_moves=20, **SHORT)
    yield nms.NetworkResponseRegressor(covariates=["site"], rank=2, **SHORT)
    yield nms.VaryingCoefficientRegressor(space=[*"cdef"], time="age", varying=["a"], **SHORT)


def of_several_classes():
    """These are fitted to two maps."""
    hierarchy = combine_hierarchies(dict.fromkeys(["first", "second"], LEVELS))
    settings = {"hierarchy": hierarchy, "covariates": ["age", "site"], **SHORT}
    ratings = {"ordered": True, "classes": ["low", "middle", "high"]}
    yield "unordered", nms.MultiscaleClassifier(**settings)
    yield "ordered", nms.MultiscaleClassifier(**settings, **ratings)


def answers(model):
    """Numbers that a later release must give too."""
    kind = model.outcome_.kind if is_classifier(model) else None
    X = inputs(type(model).__name__, kind)[0][:3]
    bounds = model.proba_interval(X) if is_classifier(model) else model.predict_interval(X)
    found = {
        "predicted": model.predict_proba(X) if is_classifier(model) else model.predict(X),
        "bounds": bounds,
        "coef": getattr(model, "coef_", []),
        "summary": model.summary().select_dtypes("number"),
    }
    if getattr(model, "inference_", None) == "joint":
        found["findings"] = model.findings().select_dtypes("number")
        found["shares"] = model.variance_shares().select_dtypes("number")
        found["by module"] = list(model.predict_by_module(X).values())
    if kind == "ordered":
        found["thresholds"] = model.thresholds().select_dtypes("number")
    return {name: np.ravel(values).astype(float).tolist() for name, values in found.items()}


def diagnostics(model):
    return model.diagnostics_ | {"converged": bool(model.converged_)}


def write_json(by_estimator, path):
    lines = [f"{json.dumps(name)}: {json.dumps(values)}" for name, values in by_estimator.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if (folder := Path(__file__).with_name(f"format-{FORMAT_VERSION}")).exists():
        sys.exit(f"{folder} exists. Raise the format version first.")
    models = {type(model).__name__: model for model in estimators()}
    for name, model in models.items():
        model.fit(*inputs(name)).save(folder / f"{name}.nc")
    for kind, model in of_several_classes():
        models[f"MultiscaleClassifier-{kind}"] = model.fit(*inputs("MultiscaleClassifier", kind))
        model.save(folder / f"MultiscaleClassifier-{kind}.nc")
    write_json({name: answers(model) for name, model in models.items()}, folder / "answers.json")
    write_json({name: diagnostics(m) for name, m in models.items()}, folder / "diagnostics.json")
