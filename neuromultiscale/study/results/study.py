"""A finished study of a target, and the writing of its folder."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import pandas as pd

from neuromultiscale.errors import counted_rows
from neuromultiscale.features.layout import Layout
from neuromultiscale.features.locations import Locations, locate_regions
from neuromultiscale.models.core.interfaces import MapModel, ScalarModel
from neuromultiscale.plotting.facets import Atlases, Facet, list_facets
from neuromultiscale.plotting.tables import maps_of_regions
from neuromultiscale.several_maps import MAP_LEVEL
from neuromultiscale.study.associations import Associations
from neuromultiscale.study.inputs.cohort import Cohort
from neuromultiscale.study.inputs.study_maps import StudyMaps
from neuromultiscale.study.results.record import Record, write_record
from neuromultiscale.study.results.score_files import write_scores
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
        if target.has_many_classes:
            title += f": {target.describe_classes()}"
        elif target.classes:
            title += f": {target.positive_class} (+) against {target.negative_class} (\u2212)"
        if self.record["covariates"]:
            title += ", adjusted"
        if self.record["session"]:
            return f"{title}, {counted_rows(self.cohort.X.index)}"
        return f"{title}, n = {len(self.cohort.X):,}"


def _for_each_map(texts: dict[str, str]) -> str:
    if len(set(texts.values())) == 1:
        return next(iter(texts.values()))
    return "; ".join(f"{text} for {name}" for name, text in texts.items())


@dataclass(frozen=True)
class MapStudy(Study[MapModel]):
    maps: StudyMaps
    kinds: dict[str, str | None]  # Each map is written as a `surface`, a `volume`, or not at all.
    companions: dict[str, MapModel]  # They were fitted to the same subjects.
    associations: Associations

    @property
    def where(self) -> Atlases | Layout:
        """What the model is drawn on."""
        return self.cohort.layout or self.maps.atlases

    @cached_property
    def facets(self) -> list[Facet]:
        return list_facets(self.model, self.where)

    def _locate(self, name: str) -> Locations:
        """Measure one map's regions, under the model's names for them and for their levels."""
        atlas = self.maps.atlases[name]
        if name:
            hierarchy = self.maps.hierarchy
            own = hierarchy[hierarchy[MAP_LEVEL] == name]
            atlas = replace(atlas, hierarchy=own.set_axis(atlas.parcels))
        return locate_regions(atlas, self.kinds[name])

    @cached_property
    def locations(self) -> Locations | None:
        atlases = self.maps.atlases
        found = {name: self._locate(name) for name, atlas in atlases.items() if atlas.sources}
        if not found:
            return None
        return Locations(
            pd.concat([each.table for each in found.values()], ignore_index=True),
            _for_each_map({name: each.unit for name, each in found.items()}),
            _for_each_map({name: each.space for name, each in found.items()}),
        )

    def with_locations(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add each region's map if there are several, and its size and position if it has any."""
        if self.maps.are_several:
            table = table.copy()
            maps = table["region"].map(maps_of_regions(self.model))
            table.insert(list(table).index("level"), MAP_LEVEL, maps)
        if self.locations is None:
            return table
        table = table.merge(self.locations.table, "left", ["level", "region"])
        return table.astype({"size": "Int64"})


def write_study(study: Study, notes: list[str], folder: Path) -> None:
    study.model.save(folder / "model.nc")
    if study.scores:
        write_scores(study.scores, study.cohort.target.values, folder)
    resolve(study.spec.results)(study, folder)
    resolve(study.spec.report)(study, notes, folder)
    write_record(study.record, notes, folder)
