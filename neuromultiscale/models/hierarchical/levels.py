"""The design of each level: parcels summed within regions."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from neuromultiscale.errors import InputError, counted, listing, report
from neuromultiscale.models.hierarchical.parcels import Predictors

# A sum this small, relative to its terms, is rounding: the maps were normalised over the region.
_CANCELLED = 1e-5


class Level(NamedTuple):
    name: str
    regions: np.ndarray
    membership: sparse.csc_array  # (parcels, regions): 1 where the parcel lies in the region.
    sd: np.ndarray  # Of each region's sum over subjects.

    def standardised(self, centred: np.ndarray) -> np.ndarray:
        return centred @ self.membership / self.sd


def membership(labels: np.ndarray, regions: np.ndarray, used: np.ndarray) -> sparse.csc_array:
    """Which of `regions` each parcel lies in. Parcels that are not `used` lie in none."""
    place = pd.Index(regions).get_indexer(labels)
    parcels = np.flatnonzero(used & (place >= 0))
    entries = np.ones(parcels.size), (parcels, place[parcels])
    return sparse.csc_array(entries, shape=(len(labels), len(regions)))


def build_levels(predictors: Predictors) -> list[Level]:
    """One for each column of the hierarchy, without the regions that hold no information."""
    hierarchy, used = predictors.hierarchy, predictors.record["parcel_used"].values
    levels, variance = [], predictors.centred.var(axis=0)
    for name in hierarchy.columns:
        labels = hierarchy[name].to_numpy(str)
        regions = pd.unique(labels[used]).astype(str)
        members = membership(labels, regions, used)
        sd = (predictors.adjusted @ members).std(axis=0)
        varies = sd > _CANCELLED * np.sqrt(variance @ members)
        if not varies.all():
            report(
                f"Left out {counted((~varies).sum(), 'region')} at level {name}, whose parcels "
                f"have the same sum for everyone, given any covariates: "
                f"{listing(regions[~varies])}."
            )
        levels.append(Level(name, regions[varies], members[:, varies], sd[varies]))
    if not any(len(level.regions) for level in levels):
        raise InputError("The covariates explain every parcel exactly. Use fewer covariates.")
    return levels
