"""A small simulated cohort with three levels."""

import numpy as np
import pandas as pd

PARCELS = [f"p{i}" for i in range(8)]
HIERARCHY = pd.DataFrame(
    {"side": list("LLLLRRRR"), "lobe": np.repeat(["L1", "L2", "R1", "R2"], 2), "parcel": PARCELS},
    index=PARCELS,
)


def toy(n=150, seed=0):
    """Parcels, a number and a label. Lobe L1 and parcel p7 matter."""
    rng, subjects = np.random.default_rng(seed), [f"s{i}" for i in range(n)]
    X = pd.DataFrame(2 + rng.standard_normal((n, 8)), subjects, PARCELS)
    signal = X["p0"] + X["p1"] - 2 * X["p7"]
    labels = np.where(signal > rng.logistic(size=n), "patient", "control")
    return X, signal + rng.standard_normal(n), pd.Series(labels, subjects)
