"""How the low-rank models that run chains keep and show their diagnostics."""

import xarray as xr

from neuromultiscale.models.base import BayesianModel
from neuromultiscale.models.diagnostics import Diagnostics, falls_short
from neuromultiscale.models.validation import check_count

MOST_RANKS = 200


def as_variables(diagnostics: Diagnostics) -> xr.Dataset:
    return xr.Dataset({name: ("watched", own) for name, own in diagnostics._asdict().items()})


class ChainedModel(BayesianModel):
    """Margins are not identified, so only the assembled coefficients are diagnosed."""

    rank: int

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("rank", self.rank, 1, MOST_RANKS)

    def _adopt(self, posterior: xr.Dataset, training: xr.Dataset) -> None:
        super()._adopt(posterior, training)
        diagnostics = Diagnostics(training["r_hat"].values, training["ess"].values)
        self.converged_ = not falls_short(*diagnostics).any()
        self.diagnostics_ = diagnostics.worst(posterior.sizes["chain"] * posterior.sizes["draw"])
