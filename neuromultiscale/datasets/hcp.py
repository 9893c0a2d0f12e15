"""A simulated cohort in HCP's folder layout, with effects planted at three scales."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.datasets.fields import sample_field, smooth_field
from neuromultiscale.datasets.hcp_writer import GRID, write_surface, write_volume
from neuromultiscale.errors import InputError, choose
from neuromultiscale.files import PathLike, staged
from neuromultiscale.io.tables import write_table
from neuromultiscale.progress import progress_bar
from neuromultiscale.spaces.grayordinates import CORTEX
from neuromultiscale.spaces.maps import Space
from neuromultiscale.spaces.standard import hemisphere, standard_cortex

_PARCEL_NOISE, _POINT_NOISE = 0.6, 0.5  # SDs, beside a smooth field of SD 1.
_EFFECTS = (1.4, -0.9, 0.6, -0.6)  # The signed SD that each planted region adds to the outcome.


class Simulation(NamedTuple):
    """`planted` has the true coefficient of each parcel, with a column for each level."""

    root: Path
    phenotypes: Path
    planted: pd.DataFrame


class _Places(NamedTuple):
    points: np.ndarray
    parcels: np.ndarray
    mask: np.ndarray


def _places(atlas: Atlas, kind: str) -> _Places:
    space: Space = standard_cortex() if kind == "surface" else GRID
    parcels = atlas.parcels_on(space)
    if kind == "surface":
        meshes = [hemisphere(side) for side in CORTEX]
        points = np.vstack([mesh.midthickness[mesh.cortex] for mesh in meshes])
        return _Places(points, parcels, np.ones(space.size, bool))
    mask = ndimage.binary_dilation(parcels.reshape(GRID.shape) >= 0, iterations=2).ravel()
    return _Places(GRID.centres(np.flatnonzero(mask)), parcels[mask], mask)


def _plant(hierarchy: pd.DataFrame, X: np.ndarray, places: _Places) -> pd.DataFrame:
    """One region at each of the two coarser scales, and two parcels, in alternating signs.

    They are those that show most in a lateral view, and lie apart in the coarser levels.
    """
    planted = pd.DataFrame(0.0, hierarchy.index, hierarchy.columns)
    lateral = np.abs(places.points[:, 0] / 60) ** 4
    exposure = pd.Series(np.bincount(places.parcels + 1, lateral, len(hierarchy) + 1)[1:])
    levels = [*hierarchy.columns[-3:], hierarchy.columns[-1]]
    free = present = exposure.to_numpy() > 0
    for level, effect in zip(levels, _EFFECTS, strict=False):
        labels = hierarchy[level].to_numpy()
        members = present & (labels == exposure[free].groupby(labels[free]).sum().idxmax())
        planted.loc[members, level] = effect / X[:, members].sum(axis=1).std()
        apart = ~hierarchy[levels[0]].isin(hierarchy.loc[members, levels[0]]).to_numpy()
        free = free & apart if (free & apart).any() else free
    return planted


def simulate_hcp(
    root: PathLike,
    atlas: Atlas,
    n_subjects: int = 300,
    *,
    spaces: Sequence[str] = ("surface",),
    seed: int = 0,
) -> Simulation:
    """Write simulated SOCIAL TOM-RANDOM z maps, and `phenotypes.csv`, into a new folder.

    A map is a smooth random field, plus noise for each parcel and for each vertex or voxel.
    `Score` is the parcel means times the planted coefficients, plus noise of SD 1. `Group` is
    `A` or `B`, and the log odds of `B` are 1.5 times the same signal.

    Parameters
    ----------
    spaces : sequence of {"surface", "volume"}
        Both show the same field. The phenotypes come from the first.
    """
    root = Path(root)
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise InputError(f"{root} is not empty. Simulate into a new folder.")
    kinds = [choose(kind, ("surface", "volume"), "space") for kind in spaces]
    places = {kind: _places(atlas, kind) for kind in kinds}
    rng, n_parcels = np.random.default_rng(seed), len(atlas.parcels)
    subjects = [str(900_001 + number) for number in range(n_subjects)]
    sizes = np.bincount(places[kinds[0]].parcels + 1, minlength=n_parcels + 1)[1:]
    X = np.zeros((n_subjects, n_parcels))

    with staged(root) as draft, progress_bar("Simulating", n_subjects) as advance:
        for row, subject in enumerate(subjects):
            field, shifts = smooth_field(rng), np.append(rng.normal(0, _PARCEL_NOISE, n_parcels), 0)
            for kind, (points, parcels, mask) in places.items():
                values = sample_field(field, points) + shifts[parcels]
                values += rng.normal(0, _POINT_NOISE, len(points))
                if kind == kinds[0]:
                    X[row] = np.bincount(parcels + 1, values, n_parcels + 1)[1:] / sizes.clip(1)
                if kind == "surface":
                    write_surface(draft / subject, values)
                else:
                    write_volume(draft / subject, values, mask)
            advance(1)
        planted = _plant(atlas.hierarchy, X, places[kinds[0]])
        signal = X @ planted.sum(axis=1).to_numpy()
        phenotypes = {
            "Subject": subjects,
            "Score": (signal + rng.standard_normal(n_subjects)).round(4),
            "Group": np.where(1.5 * signal > rng.logistic(size=n_subjects), "B", "A"),
        }
        write_table(pd.DataFrame(phenotypes), draft / "phenotypes.csv")
    return Simulation(root, root / "phenotypes.csv", planted)
