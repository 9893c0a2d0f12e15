"""Points that `coords`, a `mask` or the shape of `X` place, and that `regions` may name."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import Tags

from neuromultiscale.models.covariates import covariate_names
from neuromultiscale.models.points.estimator import PointModel
from neuromultiscale.models.points.places import Places, locate, match_regions


class SpatialModel(PointModel):
    coords: Any
    mask: Any
    regions: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _locate(self, X: Any) -> Places:
        return locate(X, covariate_names(self.covariates), self.coords, self.mask)

    def _name_regions(self, X: Any, places: Places) -> xr.Dataset:
        if self.regions is None:
            return xr.Dataset()
        codes, levels, names = [], list[str](), list[str]()
        for level, column in match_regions(self.regions, X, places).items():
            own, labels = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
            codes.append(np.where(own < 0, -1, own + len(names)))
            levels, names = levels + [str(level)] * len(labels), names + list(map(str, labels))
        return xr.Dataset(
            {
                "entry_region": (("entry", "naming"), np.transpose(codes).astype(np.int32)),
                "region_level": ("region", np.array(levels, str)),
                "name": ("region", np.array(names, str)),
            }
        )

    def _stored_parameters(self) -> dict[str, Any]:
        regions = None if self.regions is None else pd.DataFrame(self.regions)
        return super()._stored_parameters() | {"regions": regions}
