"""Simulated fMRI runs and connectomes with known truth."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import expit

REPETITION_TIME = 2.0


class SimulatedRun(NamedTuple):
    events: pd.DataFrame  # They are in BIDS form.
    X: pd.DataFrame  # It holds the task's regressor.
    Y: np.ndarray  # Its shape is (n_scans, side, side, side).
    truth: np.ndarray


class SimulatedConnectomes(NamedTuple):
    X: pd.DataFrame
    Y: np.ndarray
    truth: np.ndarray  # Its shape is (n_nodes, n_nodes).

    @property
    def related(self) -> np.ndarray:
        return np.asarray(self.truth.any(axis=1))


def _blobs(side: int, rng: np.random.Generator) -> np.ndarray:
    """Place a ball of +1, a tilted ellipsoid of -1, and a dome that rises to 1.5, at random."""
    corners = rng.permutation(np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]))[:3]
    centres = side * (0.3 + 0.4 * corners + rng.uniform(-0.04, 0.04, (3, 3)))
    offsets = np.moveaxis(np.indices((side,) * 3), 0, -1) - centres[:, None, None, None]
    offsets[1] = offsets[1] @ np.linalg.qr(rng.standard_normal((3, 3)))[0] * [0.7, 1, 1.3]
    ball, ellipsoid, dome = (offsets**2).sum(axis=-1) / (2 + side / 16) ** 2
    return 1.0 * (ball < 1) - (ellipsoid < 1) + 1.5 * (1 - dome / 1.4).clip(0)


def fmri_run(
    seed: int,
    side: int = 32,
    n_scans: int = 200,
    effect: float = 0.5,
    ar: float = 0.4,
    smoothness: float = 0.0,
    networks: int = 0,
) -> SimulatedRun:
    """Simulate blocks of 20 s on and 20 s off, on a baseline of 100, in AR(1) noise of SD about 1.

    `smoothness` is the noise's FWHM in voxels. Each of the `networks` is a broad pattern with a
    slow course of its own, and together they add a quarter to the variance.
    """
    from nilearn.glm.first_level import compute_regressor  # It is slow to import.

    rng = np.random.default_rng(seed)
    shape = (side,) * 3
    times = REPETITION_TIME * np.arange(n_scans)
    onsets = np.arange(10.0, times[-1] - 20, 40)
    events = pd.DataFrame({"onset": onsets, "duration": 20.0, "trial_type": "task"})
    blocks = onsets, events["duration"], np.ones(onsets.size)
    task = compute_regressor(blocks, "glover", times)[0][:, 0]
    truth = effect * _blobs(side, rng)

    def field(fwhm: float) -> np.ndarray:
        values = ndimage.gaussian_filter(rng.standard_normal(shape), fwhm / 2.355, mode="wrap")
        return values / values.std()

    patterns = np.array([field(side / 4) for _ in range(networks)]).reshape(networks, *shape)
    Y = np.empty((n_scans, *shape), np.float32)
    noise = np.zeros(shape)
    courses = np.zeros(networks)
    for scan in range(n_scans):
        noise = ar * noise + field(smoothness) * np.sqrt(1 - ar**2 * (scan > 0))
        courses = 0.8 * courses + rng.standard_normal(networks) * (0.6 if scan else 1)
        shared = np.tensordot(courses, patterns, 1) * 0.5 / np.sqrt(max(networks, 1))
        Y[scan] = 100 + task[scan] * truth + noise + shared
    return SimulatedRun(events, pd.DataFrame({"task": task}), Y, truth)


def connectomes(
    seed: int,
    n_nodes: int = 68,
    n_subjects: int = 100,
    effect: float = 0.15,
    binary: bool = False,
    shared: float = 0.0,
) -> SimulatedConnectomes:
    """A standard normal score acts on the edges among a fifth of the nodes, at rank 2.

    `effect` is its root mean square on those edges, where the noise has SD 1, or in log odds.
    `shared` is the SD of what each subject adds to all edges, and to all edges of each node.
    """
    rng = np.random.default_rng(seed)
    related = rng.permutation(n_nodes) < round(n_nodes / 5)
    angles = rng.uniform(0, 2 * np.pi, n_nodes)
    lengths = rng.uniform(0.7, 1.3, n_nodes) * related
    first = lengths * np.cos(angles)
    second = lengths * np.sin(angles)
    truth = np.triu(np.outer(first, first) - 0.6 * np.outer(second, second), 1)
    truth *= effect / np.sqrt((truth[truth != 0] ** 2).mean())
    score = rng.standard_normal(n_subjects)
    mean = rng.standard_normal((n_nodes, n_nodes))

    Y = np.empty((n_subjects, n_nodes, n_nodes), np.float32)
    for subject in range(n_subjects):
        nodes = shared * (rng.standard_normal(n_nodes) + rng.standard_normal() / 2)
        edges = mean + score[subject] * truth + nodes + nodes[:, None]
        if binary:
            edges = 1.0 * (rng.random(edges.shape) < expit(edges))
        else:
            edges += rng.standard_normal(edges.shape)
        Y[subject] = np.triu(edges, 1) + np.triu(edges, 1).T
    return SimulatedConnectomes(pd.DataFrame({"score": score}), Y, truth + truth.T)
