"""The `fit` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.models.reading import coefficient_meaning, region_meaning, surest_first
from neuromultiscale.study import outputs
from neuromultiscale.study.analysis import Analysis
from neuromultiscale.study.assessment import fit_and_assess, plan
from neuromultiscale.study.cohort import build_cohort
from neuromultiscale.study.estimators import build_estimator, check_flags
from neuromultiscale.study.folder import check_folder, publishing
from neuromultiscale.study.layouts import in_space_of_layout
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.options import FitOptions, MapOptions
from neuromultiscale.study.record import describe_run, input_files, write_record
from neuromultiscale.study.report.brain import write_report
from neuromultiscale.study.sources import NO_ATLAS, Source, open_source


class Draft(NamedTuple):
    """A finished analysis whose folder has not yet been moved into place."""

    folder: Path
    model: Any


def _open(where: MapOptions, options: FitOptions) -> Source:
    if (where.atlas or "").casefold() != NO_ATLAS.name:
        return open_source(where)
    if options.model == "multiscale" or where.hierarchy:
        raise InputError("--atlas none is for --model voronoi or parafac, without a --hierarchy.")
    return open_source(where, NO_ATLAS)


def _say_findings(model: Any, say: Say) -> None:
    say("Selected regions (sign probability at least 0.95):")
    for level, table in model.summary().groupby("level", sort=False):
        found = surest_first(table[table["selected"]])
        signs = found["mean"].map(lambda mean: " (+)" if mean > 0 else " (-)").astype(str)
        say(f"  {level}, {len(found)} of {len(table):,}: {listing(found['region'] + signs) or '-'}")
    say(f"{coefficient_meaning(model)} {region_meaning(model)}")


def _analyse(where: MapOptions, options: FitOptions, say: Say, simulated: bool) -> Analysis:
    """Every input is checked before the first draw."""
    check_folder(options.out, options.overwrite, [])
    check_flags(options)
    source = _open(where := in_space_of_layout(where, options), options)
    check_folder(
        options.out,
        options.overwrite,
        [*input_files(source, source.subjects, where, options), *source.atlas_files()],
    )
    say(source.describe())
    kind = outputs.output_kind(source)
    cohort = build_cohort(source, options)
    model = build_estimator(source, cohort, options)
    trial = plan(model, cohort, options)
    record = describe_run(source, cohort, where, options)
    record["simulated"] = simulated

    points = (
        f" by {counted(len(cohort.layout), 'point')} ({cohort.layout.name})"
        if cohort.layout
        else ""
    )
    say(f"Fitting {counted(len(cohort.X), 'subject')}{points}. {cohort.target.describe()}")
    if kinds := record["covariates"]:
        say(f"Adjusting for {listing((f'{name} (a {kinds[name]})' for name in kinds), 30)}.")
    assessment = fit_and_assess(model, cohort, trial, record, options, say, _say_findings)
    return Analysis(cohort, options, model, assessment, record, source, kind)


@contextmanager
def drafting(
    where: MapOptions, options: FitOptions, say: Say, simulated: bool = False
) -> Iterator[Draft]:
    """Run the analysis. The caller may add to the draft before it becomes `options.out`."""
    with noting(say) as notes:
        analysis = _analyse(where, options, say, simulated)
        with publishing(options.out, options.overwrite, say) as folder:
            outputs.write_results(analysis, folder)
            yield Draft(folder, analysis.model)
            write_report(analysis, notes, folder)
            write_record(analysis.record | analysis.outcome() | {"notes": notes}, folder)


def run_fit(where: MapOptions, options: FitOptions, say: Say) -> None:
    with drafting(where, options, say):
        pass
