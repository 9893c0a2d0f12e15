"""The report of a screen."""

import re
import shlex
from pathlib import Path

import pandas as pd

from neuromultiscale import __version__
from neuromultiscale.errors import counted
from neuromultiscale.study.associations import ALPHA
from neuromultiscale.study.inputs.command_line import as_arguments
from neuromultiscale.study.inputs.options import ScreenOptions
from neuromultiscale.study.inputs.study_maps import StudyMaps
from neuromultiscale.study.report.associations import describe_permutations
from neuromultiscale.study.report.methods import (
    OUTLIER_RULE,
    cited_parts,
    describe_first_levels,
)
from neuromultiscale.study.report.page import write_page
from neuromultiscale.study.report.references import with_references
from neuromultiscale.study.results.brain import describe_content
from neuromultiscale.study.results.record import Record
from neuromultiscale.study.results.screen import COLUMN_MEANINGS, describe_screen, metric_name


def fit_command(options: ScreenOptions, target: str) -> str:
    """Spell out the `fit` of one target with a screen's maps, covariates and groups."""
    words = ["neuromultiscale", "fit"]
    for group in (options.maps, options.cohort, options.tables):
        words += as_arguments(group)
    if options.covariate_model == "linear":
        words += ["--covariate-model", "linear"]
    ending = re.sub(r"\W+", "-", target)
    return shlex.join([*words, "--target", target, "--out", f"{options.folder.out}-{ending}"])


def _methods(table: pd.DataFrame, maps: StudyMaps, record: Record) -> tuple[str, list[str]]:
    options = record["options"]
    contents = [
        f"{describe_content(source)}{f' ({name})' if name else ''} in {cited_parts(source.atlas)}"
        for name, source in maps.sources.items()
    ]
    who = counted(record["n_subjects"], "subject")
    if record["session"]:
        who = f"{counted(record['n_rows'], 'observation')} of {who}"
    sentences = [
        f"We screened {counted(table['p'].count(), 'phenotype')} against "
        f"{' and '.join(contents)}, in {who}, with neuromultiscale {__version__}.",
        *describe_first_levels(maps),
        f"Each phenotype was tested in the observations for which it was available. {OUTLIER_RULE}",
        "The test statistic was the proportion of the phenotype's variance that a diffuse effect "
        "of the standardised parcels would fit, excluding the contribution of each subject or "
        "small group to its own fit. It was studentised, converted to a normal score, and "
        "maximised over four variances of that effect.",
        *describe_permutations(record, options["covariate_model"], options["permutations"]),
        "All phenotypes shared the permutations. We controlled the family-wise error over them by "
        "the largest statistic (Nichols and Holmes 2002), and also the false discovery rate "
        "(Benjamini and Hochberg 1995).",
    ]
    if table["score"].notna().any():
        gain = ", less those of the covariates alone" if record["covariates"] else ""
        sentences.append(
            f"Scores are those of ridge regression over up to {options['cv']} folds that split no "
            f"subject or group{gain}. The penalty was chosen within each training set."
        )
    return with_references(*sentences)


def write_screen_report(
    table: pd.DataFrame,
    maps: StudyMaps,
    title: str,
    command: str,
    record: Record,
    notes: list[str],
    folder: Path,
) -> None:
    tested = table.dropna(subset="p")
    rows = tested.assign(
        metric=tested["metric"].map(metric_name), selected=tested["p_fwe"] <= ALPHA
    )
    content = {
        "title": title,
        "sentences": describe_screen(table),
        "rows": rows.to_dict("records"),
        "skipped": table[table["p"].isna()].to_dict("records"),
        "columns": COLUMN_MEANINGS,
        "alpha": ALPHA,
        "command": command,
        "methods": _methods(table, maps, record),
    }
    write_page("screen.html", record, notes, folder, content)
