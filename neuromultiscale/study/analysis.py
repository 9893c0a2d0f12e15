"""Everything that a finished study knows, for the files and the report that are made from it."""

from typing import Any, NamedTuple

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.layout import Layout
from neuromultiscale.study.assessment import Assessment
from neuromultiscale.study.cohort import Cohort
from neuromultiscale.study.options import FitOptions
from neuromultiscale.study.sources import Source


class Analysis(NamedTuple):
    source: Source
    kind: str | None  # Of the maps to write: `surface`, `volume`, or None without geometry.
    cohort: Cohort
    options: FitOptions
    model: Any
    assessment: Assessment | None
    record: dict[str, Any]

    @property
    def target(self) -> str:
        return str(self.cohort.target.values.name)

    @property
    def where(self) -> Atlas | Layout:
        """What the model is drawn on."""
        return self.cohort.layout or self.source.atlas

    @property
    def diagnostics(self) -> pd.DataFrame:
        """The `r_hat` and `ess` that convergence is judged by, with the `level` of each."""
        return self.model.level_summary() if self.cohort.layout else self.model.summary()

    @property
    def title(self) -> str:
        simulated = "Simulated " if self.record["simulated"] else ""
        adjusted = ", adjusted" if self.record["covariates"] else ""
        contrast = self.cohort.target.contrast
        return f"{simulated}{self.target}{contrast}{adjusted}, n = {len(self.cohort.X):,}"

    def outcome(self) -> dict[str, Any]:
        """What `run.json` records of how the run went."""
        summary, sizes = self.diagnostics, self.model.posterior_.sizes
        evaluation, test = self.assessment or (None, None)
        return {
            "sampling": {
                "n_chains": sizes["chain"],
                "n_draws": sizes["draw"],
                "worst_r_hat": float(summary["r_hat"].fillna(1).max()),
                "least_ess": float(summary["ess"].fillna(sizes["chain"] * sizes["draw"]).min()),
            },
            "cross_validation": evaluation
            and {"n_splits": evaluation.n_splits, "n_repeats": evaluation.n_repeats},
            "permutation_test": test
            and {
                "p_value": test.p_value,
                "n_permutations": len(test.null),
                "metric": test.metric,
                "observed": test.observed,
            },
        }
