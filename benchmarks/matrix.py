"""The multiscale estimators' speed on every table: python benchmarks matrix [PART].

Each figure is the median CPU time of three seeds, with default settings, once compiled. No further
seed is started after 10 seconds. The peers take covariates as columns, and ignore groups.
"""

import warnings
from collections.abc import Callable, Iterable

import pandas as pd
import tables
from measure import run
from scipy.stats import gmean
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import BASELINE, Fit, baseline_worker, median_seconds, time_fit

warnings.simplefilter("ignore")

PEERS = {
    "Classifier": LogisticRegressionCV(l1_ratios=[1], solver="liblinear", random_state=0),
    "Regressor": LassoCV(),
}
# Before scikit-learn 1.8 the default penalty is L2, whatever `l1_ratios` says.
assert PEERS["Classifier"].get_params().get("penalty") != "l2", "Upgrade scikit-learn."


def table_rows(table: tables.Table) -> Iterable[dict]:
    for kind, y in [("Classifier", table.classes), ("Regressor", table.number)]:
        peer = make_pipeline(StandardScaler(), PEERS[kind])
        numbers = pd.get_dummies(table.X, dtype=float)
        row = {"kind": kind, "peer s": median_seconds(lambda _: peer.fit(numbers, y))}  # noqa: B023
        settings = {"hierarchy": table.hierarchy, "covariates": list(table.covariates) or None}
        fit = Fit(f"Multiscale{kind}", settings, table.X, y, table.groups)
        converged = []
        for name, inference in [("default", None), ("BM&Ms", "modular")]:
            seconds, is_converged = time_fit(
                fit._replace(settings=settings | {"inference": inference})
            )
            row |= {f"{name} s": seconds, f"{name} / peer": seconds / row["peer s"]}
            converged.append(is_converged)
        if BASELINE and table.groups is None:
            seconds, _ = baseline_worker().submit(time_fit, fit).result()
            row["default / baseline"] = row["default s"] / seconds
        yield row | {"converged": all(converged)}


def compare(inputs: dict[str, Callable[[], tables.Table]]) -> None:
    rows = []
    for name, read in inputs.items():
        table = read()
        size = " x ".join(map(str, table.X.shape))
        rows += [{"input": name, "size": size} | row for row in table_rows(table)]
    for kind, found in pd.DataFrame(rows).groupby("kind"):
        print(kind, found.drop(columns="kind").round(2).to_string(index=False), sep="\n")
        means = found.filter(like="/").apply(gmean, nan_policy="omit").round(2)
        print("Geometric means:", means.to_dict(), flush=True)


def real() -> None:
    """real tables, beside LogisticRegressionCV (L1, liblinear) and LassoCV."""
    compare(tables.REAL)


def hard() -> None:
    """few subjects, covariates, groups, separable classes, and large simulated tables."""
    compare(tables.HARD)


def held_out() -> None:
    """the two real tables that were kept out of all tuning."""
    compare(tables.HELD_OUT)


if __name__ == "__main__":
    run(real, hard, held_out)
