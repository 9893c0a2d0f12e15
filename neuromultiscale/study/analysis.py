"""Everything that a finished study knows, for the files and the report that are made from it."""

from dataclasses import dataclass
from typing import Any

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.layout import Layout
from neuromultiscale.study.assessment import Assessment
from neuromultiscale.study.cohort import Cohort
from neuromultiscale.study.options import FitOptions
from neuromultiscale.study.sources import Source


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    options: FitOptions
    model: Any
    assessment: Assessment | None
    record: dict[str, Any]

    @property
    def target(self) -> str:
        return str(self.cohort.target.values.name)

    @property
    def title(self) -> str:
        simulated = "Simulated " if self.record["simulated"] else ""
        adjusted = ", adjusted" if self.record["covariates"] else ""
        contrast = self.cohort.target.contrast
        return f"{simulated}{self.target}{contrast}{adjusted}, n = {len(self.cohort.X):,}"

    def outcome(self) -> dict[str, Any]:
        """What `run.json` records of how the run went."""
        sizes, (evaluation, test) = self.model.posterior_.sizes, self.assessment or (None, None)
        return {
            "sampling": {
                "n_chains": sizes["chain"],
                "n_draws": sizes["draw"],
                **self.model.diagnostics_,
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


@dataclass(frozen=True)
class Analysis(Study):
    """A study of maps."""

    source: Source
    kind: str | None  # Of the maps to write: `surface`, `volume`, or None without geometry.

    @property
    def where(self) -> Atlas | Layout:
        """What the model is drawn on."""
        return self.cohort.layout or self.source.atlas
