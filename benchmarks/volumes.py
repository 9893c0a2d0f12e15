"""Voronoi and PARAFAC on real volumes, beside ridge and SpaceNet: python benchmarks volumes [PART].

The maps are HCP's faces minus shapes in 100 subjects. Outcomes are planted on them, except sex.
"""

import warnings
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import nibabel as nib
import numpy as np
import pandas as pd
from measure import coverage, data_folder, run
from nilearn.decoding import SpaceNetClassifier, SpaceNetRegressor
from parafac import without_departures
from scipy import ndimage
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from timing import cpu_seconds

import neuromultiscale as nms

warnings.simplefilter("ignore")

BLOCK = 2  # Voxels of 4 mm along each side of a block.
RADIUS = 14  # Of a planted region, in mm.
EXPLAINED = 0.5  # The share of a planted outcome's variance that the maps explain.
N_TRAINING = 80
SEEDS = range(2)  # Development used seeds from 100.


class Volumes(NamedTuple):
    """`X` is (subjects, blocks), for the blocks of `mask` in C order."""

    X: np.ndarray
    mask: np.ndarray
    affine: np.ndarray

    def images(self, X: np.ndarray) -> nib.Nifti1Image:
        volumes = np.zeros((*self.mask.shape, len(X)))
        volumes[self.mask] = X.T
        return nib.Nifti1Image(volumes, self.affine)


@cache
def emotion() -> Volumes:
    """Average the voxels that every subject has, in the blocks that are at least half filled."""
    image = nib.load(data_folder() / "task/hcp_emotion_4mm.nii.gz")
    values = image.get_fdata()
    present = (values != 0).all(axis=-1, keepdims=True)

    def block_sums(array: np.ndarray) -> np.ndarray:
        for axis in range(3):
            array = np.add.reduceat(array, np.arange(0, array.shape[axis], BLOCK), axis)
        return array

    counts = block_sums(1.0 * present)
    mask = counts[..., 0] >= BLOCK**3 / 2
    to_voxels = nib.affines.from_matvec(BLOCK * np.eye(3), np.full(3, (BLOCK - 1) / 2))
    X = block_sums(values * present)[mask] / counts[mask]
    return Volumes(X.T, mask, image.affine @ to_voxels)


def planted_map(kind: str, rng: np.random.Generator) -> np.ndarray:
    """Draw a ball at a lateral place, with or without its mirror image, or a smooth field."""
    _, mask, affine = emotion()
    if kind == "diffuse":
        return ndimage.gaussian_filter(rng.standard_normal(mask.shape), 12 / (4 * BLOCK))[mask]
    places = nib.affines.apply_affine(affine, np.argwhere(mask))
    centre = rng.choice(places[abs(places[:, 0]) > 25])
    centres = {"null": [], "one region": [centre], "bilateral": [centre, centre * [-1, 1, 1]]}
    truth = np.zeros(len(places))
    for place in centres[kind]:
        truth[np.linalg.norm(places - place, axis=1) <= RADIUS] = 1
    return truth


class SpaceNet:
    """One of nilearn's SpaceNet estimators with its defaults, on rows of `Volumes.X`."""

    def __init__(self, estimator: type) -> None:
        mask = nib.Nifti1Image(emotion().mask.astype("u1"), emotion().affine)
        self.peer = estimator(mask=mask, verbose=0)

    def fit(self, X: np.ndarray, y: np.ndarray) -> "SpaceNet":
        self.peer.fit(emotion().images(X), y)
        self.coef_ = self.peer.coef_.ravel() / X.std(axis=0)  # It standardises each block.
        self.intercept_ = y.mean() - X.mean(axis=0) @ self.coef_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Use the training subjects' scaling, where nilearn would standardise the new ones anew."""
        return X @ self.coef_ + self.intercept_


def _models(seed: int, for_classes: bool = False) -> dict:
    """Ridge is tuned by leaving out one subject at a time, and takes classes as 0 and 1."""
    settings = {"coords": np.argwhere(emotion().mask), "random_state": seed, "n_jobs": 1}
    voronoi = nms.VoronoiClassifier if for_classes else nms.VoronoiRegressor
    parafac = nms.ParafacClassifier if for_classes else nms.ParafacRegressor
    return {
        "Voronoi": voronoi(**settings, progress=False),
        "PARAFAC": parafac(**settings, progress=False),
        "ridge": RidgeCV(np.logspace(-2, 6, 33)),
        "SpaceNet": SpaceNet(SpaceNetClassifier if for_classes else SpaceNetRegressor),
    }


def _compile() -> None:
    for name in ("Voronoi", "PARAFAC"):
        _models(0)[name].brief().fit(emotion().X, emotion().X[:, 0])


def _selections(model, truth: np.ndarray) -> dict[str, float]:
    """A peer selects what it does not set to zero, and has no intervals."""
    is_ours = hasattr(model, "coef_summary")
    selected = model.coef_summary()["selected"].to_numpy() if is_ours else model.coef_ != 0
    is_right = np.sign(model.coef_) == np.sign(truth)
    is_planted = emotion().images(truth[None]).get_fdata()[..., 0] != 0
    is_near = ndimage.maximum_filter(is_planted, 3)[emotion().mask]
    found = {
        "right": (selected & is_right).sum(),
        "false": (selected & ~is_right).sum(),
        "false, not adjacent": (selected & ~is_near).sum(),
    }
    return found | (coverage(model, truth) | {"converged": model.converged_} if is_ours else {})


def planted_fits(kind: str, seed: int) -> Iterable[dict]:
    """Fit each model to one outcome. R2 is its expectation over the held-out subjects' noise."""
    rng = np.random.default_rng([seed, *kind.encode()])
    X = rng.permutation(emotion().X)
    truth = planted_map(kind, rng)
    noise_variance = 1.0
    if truth.any():
        truth *= np.sqrt(EXPLAINED) / (X @ truth).std()
        noise_variance -= EXPLAINED
    signal = X @ truth
    y = signal + np.sqrt(noise_variance) * rng.standard_normal(len(X))
    training = slice(N_TRAINING)
    test = slice(N_TRAINING, None)
    baseline = ((signal[test] - y[training].mean()) ** 2).mean() + noise_variance
    for name, model in _models(seed).items():
        seconds = cpu_seconds(model.fit, X[training], y[training])
        error = ((model.predict(X[test]) - signal[test]) ** 2).mean() + noise_variance
        yield {
            "kind": kind,
            "model": name,
            "R2": 1 - error / baseline,
            "map r": np.corrcoef(model.coef_, truth)[0, 1],
            "planted": np.count_nonzero(truth),
            **_selections(model, truth),
            "CPU s": seconds,
        }
        if name == "PARAFAC":
            alone = _selections(without_departures(model), truth)
            yield {"kind": kind, "model": "PARAFAC without departures", **alone}


def planted() -> None:
    """effects planted on the real maps, and an outcome that is noise, once compiled."""
    _compile()
    rows = []
    for seed in SEEDS:
        for kind in ("one region", "bilateral", "diffuse", "null"):
            fits = list(planted_fits(kind, seed))
            print(pd.DataFrame(fits).round(3).to_string(header=not rows), flush=True)
            rows += fits
    means = pd.DataFrame(rows).astype({"converged": float}).groupby(["kind", "model"], sort=False)
    print(means.mean().round(3).to_string())


def sex() -> None:
    """five-fold AUC for real sex, once compiled. Ours are fitted only to predict, as in a fold."""
    _compile()
    subjects = (data_folder() / "task/hcp_emotion_subjects.txt").read_text().split()
    phenotypes = nms.load_phenotypes(data_folder() / "cohorts/hcp_unrestricted.csv")
    y = (phenotypes.loc[subjects, "Gender"] == "M").to_numpy(int)
    X = emotion().X
    rows = []
    for training, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        for name, model in _models(0, for_classes=True).items():
            if hasattr(model, "predict_only"):
                model.set_params(n_chains=1, predict_only=True)
            seconds = cpu_seconds(model.fit, X[training], y[training])
            auc = roc_auc_score(y[test], X[test] @ model.coef_)
            rows.append({"model": name, "AUC": auc, "CPU s": seconds})
            print(rows[-1], flush=True)
    print(pd.DataFrame(rows).groupby("model", sort=False).agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    run(planted, sex)
