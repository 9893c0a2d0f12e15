"""A finished study of a target, and the writing of its folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import counted_rows
from neuromultiscale.features.layout import Layout
from neuromultiscale.features.locations import Locations, locate_regions
from neuromultiscale.io.sessions import with_row_columns
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.core.interfaces import MapModel, ScalarModel
from neuromultiscale.study.inputs.cohort import Cohort
from neuromultiscale.study.inputs.sources import MapSource
from neuromultiscale.study.results.record import Record, write_json, write_record
from neuromultiscale.study.scoring import Scores
from neuromultiscale.study.specs import ModelSpec, resolve

Fitted = TypeVar("Fitted", bound=ScalarModel, covariant=True)


@dataclass(frozen=True)
class Study(Generic[Fitted]):
    spec: ModelSpec
    cohort: Cohort
    model: Fitted
    scores: Scores | None
    record: Record

    @property
    def target(self) -> str:
        return str(self.cohort.target.values.name)

    @property
    def title(self) -> str:
        target = self.cohort.target
        title = f"Simulated {self.target}" if self.record["simulated"] else self.target
        if target.classes:
            title += f": {target.positive_class} (+) against {target.negative_class} (\u2212)"
        if self.record["covariates"]:
            title += ", adjusted"
        if self.record["session"]:
            return f"{title}, {counted_rows(self.cohort.X.index)}"
        return f"{title}, n = {len(self.cohort.X):,}"


@dataclass(frozen=True)
class MapStudy(Study[MapModel]):
    source: MapSource
    kind: str | None  # Maps are written as a `surface` or a `volume`, or without geometry, not.
    companions: dict[str, MapModel]  # They were fitted to the same subjects.

    @property
    def where(self) -> Atlas | Layout:
        """What the model is drawn on."""
        return self.cohort.layout or self.source.atlas

    @cached_property
    def locations(self) -> Locations | None:
        atlas = self.source.atlas
        return locate_regions(atlas, self.kind) if atlas.sources else None

    def with_locations(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add each region's size and position, if the atlas has geometry."""
        if self.locations is None:
            return table
        return table.merge(self.locations.table, "left", ["level", "region"])


def _write_scores(study: Study, scores: Scores, folder: Path) -> None:
    """Write no table that says which family or fold a subject is in, since HCP restricts that."""
    evaluation, test = scores
    predicted = evaluation.predictions[evaluation.model]
    observed = study.cohort.target.values[predicted.index]
    predictions = pd.DataFrame({"observed": observed, "predicted": predicted})
    write_table(with_row_columns(predictions), folder / "predictions.tsv")
    positive = study.cohort.target.positive_class
    meaning = study.target if positive is None else f"The probability of {positive}"
    about = {"positive_class": positive, "predicted": f"{meaning}, out of fold."}
    write_json(about, folder / "predictions.json")
    write_table(evaluation.scores, folder / "scores.tsv")
    write_table(evaluation.comparisons, folder / "comparisons.tsv")
    write_table(evaluation.stability, folder / "stability.tsv")
    if test:
        null = pd.DataFrame({test.metric: [test.observed, *test.null]})
        write_table(null.rename_axis("permutation").reset_index(), folder / "permutations.tsv")


def write_study(study: Study, notes: list[str], folder: Path) -> None:
    study.model.save(folder / "model.nc")
    if study.scores:
        _write_scores(study, study.scores, folder)
    resolve(study.spec.results)(study, folder)
    resolve(study.spec.report)(study, notes, folder)
    write_record(study.record, notes, folder)
