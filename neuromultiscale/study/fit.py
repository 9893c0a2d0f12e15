"""The `fit` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from neuromultiscale.errors import InputError, counted, listing
from neuromultiscale.files import staged
from neuromultiscale.models.multiscale import MultiscaleClassifier, MultiscaleRegressor
from neuromultiscale.models.reading import CORRECTIONS, coefficient_meaning, surest_first
from neuromultiscale.study import outputs
from neuromultiscale.study.cohort import Cohort, build_cohort
from neuromultiscale.study.folder import RECORD, check_folder
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.options import FitOptions, MapOptions
from neuromultiscale.study.record import describe_run, input_files, write_json
from neuromultiscale.study.sources import Source, open_source


class Draft(NamedTuple):
    """A finished analysis whose folder has not yet been moved into place."""

    folder: Path
    model: Any
    record: dict[str, Any]


def _estimator(source: Source, cohort: Cohort, options: FitOptions) -> Any:
    settings = {
        "prior": options.prior,
        "n_chains": options.chains,
        "n_draws": options.draws,
        "random_state": options.seed,
        "n_jobs": options.jobs,
    }
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    if classes := cohort.target.classes:
        link = options.link or "logit"
        hierarchy = source.atlas.hierarchy
        return MultiscaleClassifier(hierarchy, link=link, positive_class=classes[1], **given)
    if options.link:
        raise InputError(f"--link is for two classes, but {cohort.target.describe()} Leave it out.")
    return MultiscaleRegressor(source.atlas.hierarchy, **given)


def _say_findings(model: Any, say: Say) -> None:
    say("Selected regions (sign probability at least 0.95):")
    for level, table in model.summary().groupby("level", sort=False):
        found = surest_first(table[table["selected"]])
        signs = found["mean"].map(lambda mean: " (+)" if mean > 0 else " (-)").astype(str)
        say(f"  {level}, {len(found)} of {len(table):,}: {listing(found['region'] + signs) or '-'}")
    say(f"{coefficient_meaning(model)} {CORRECTIONS}")


@contextmanager
def drafting(where: MapOptions, options: FitOptions, say: Say, label: str = "") -> Iterator[Draft]:
    """Run the analysis. The caller may add to the draft before it becomes `options.out`."""
    check_folder(options.out, options.overwrite, [])
    with noting(say) as notes:
        source = open_source(where)
        check_folder(options.out, options.overwrite, input_files(source, where, options))
        say(source.describe())
        kind = outputs.output_kind(source)
        cohort = build_cohort(source, options)
        record, target = (
            describe_run(source, cohort, where, options),
            str(cohort.target.values.name),
        )
        say(f"Fitting {counted(len(cohort.X), 'subject')}. {cohort.target.describe()}")
        model = _estimator(source, cohort, options).fit(cohort.X, cohort.target.values)
        _say_findings(model, say)

        with staged(options.out) as folder:
            folder.mkdir()
            model.save(folder / "model.nc")
            outputs.write_regions(model, target, folder)
            if kind:
                outputs.write_maps(model, target, source, kind, folder)
            title = f"{label}{target}{cohort.target.contrast}, n = {len(cohort.X):,}"
            outputs.write_figures(model, title, source, kind, folder)
            yield Draft(folder, model, record)
            write_json(record | {"notes": notes}, folder / RECORD)
            check_folder(options.out, options.overwrite, [])  # It may have appeared meanwhile.
    say(f"Results are in {options.out}. Start with levels.png and regions.tsv.")


def run_fit(where: MapOptions, options: FitOptions, say: Say) -> None:
    with drafting(where, options, say):
        pass
