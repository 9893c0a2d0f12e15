"""The arguments and flags that several commands share."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option


def _panel(title: str) -> Any:
    return lambda *names, **details: Option(*names, rich_help_panel=title, **details)


hcp, template = _panel("HCP folders"), _panel("Path templates")
model, scores = _panel("Model"), _panel("Scores and tests")
points = _panel("Voronoi and PARAFAC models")


def collect(kind: Any, given: dict[str, Any]) -> Any:
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})


def comma_list(text: str | None) -> tuple[str, ...]:
    return tuple(filter(None, (item.strip() for item in (text or "").split(","))))


def with_lists(given: dict[str, Any], *names: str) -> dict[str, Any]:
    """These flags may be repeated, and each time hold several names."""
    return given | {name: comma_list(",".join(given[name] or [])) for name in names}


def whole_numbers(text: str | None, flag: str) -> tuple[int, ...] | None:
    """`69x180` or `20,80,320`."""
    if text is None:
        return None
    if not re.fullmatch(r"\s*[0-9]+(\s*[,xX]\s*[0-9]+)*\s*", text):
        raise typer.BadParameter("Give whole numbers, as in 69x180 or 20,80,320.", param_hint=flag)
    return tuple(map(int, re.findall("[0-9]+", text)))


def not_zero(jobs: int) -> int:
    if jobs == 0:
        raise typer.BadParameter("Give 1 or more, or -1 for every core.")
    return jobs


Maps = Annotated[
    str,
    Argument(
        metavar="MAPS",
        help="An HCP folder; a path with {subject} in it, and {hemi} for GIFTI pairs; or a table "
        "of subjects by parcels.",
    ),
]
Atlas = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="gordon333 (the default), glasser360, a label file, or for models of points, none.",
    ),
]
Hierarchy = Annotated[
    Path | None,
    Option(metavar="FILE", help="A column per level, coarse to fine, the last naming the parcels."),
]
Task = Annotated[str | None, hcp(metavar="NAME", help="Such as social.")]
Contrast = Annotated[str | None, hcp(metavar="NAME", help="Such as TOM-RANDOM.")]
Statistic = Annotated[
    str | None, hcp(metavar="NAME", help="zstat (the default), cope, tstat or varcope.")
]
Space = Annotated[
    str | None, hcp(metavar="NAME", help="surface (the default, if there is one) or volume.")
]
Smoothing = Annotated[int | None, hcp(metavar="MM", help="By default the least present.")]
Registration = Annotated[
    str | None, hcp(metavar="NAME", help="MSMAll (the default, if present) or MSMSulc.")
]
MapName = Annotated[
    str | None,
    template("--map", metavar="NAME", help="One of a file's maps, by name or number from 1."),
]
Mask = Annotated[
    str | None,
    template(metavar="FILE", help="The voxels that hold data. It may have {subject} in it."),
]
Phenotypes = Annotated[
    list[Path], Option(metavar="FILE", help="CSV, TSV or xlsx. Repeat it to join tables.")
]
Folder = Annotated[Path, Option(metavar="DIR", help="The result folder.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Fixes the result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result folder.")]
Target = Annotated[str, Option(metavar="COLUMN", help="A number, or two classes.")]
Classes = Annotated[
    str | None,
    Option(metavar="NEG,POS", help="By default the later label in sorted order is positive."),
]
Categorical = Annotated[
    list[str] | None, model(metavar="A,B", help="Phenotypes whose numbers are codes.")
]
Groups = Annotated[
    str | None, scores(metavar="COLUMN", help="Families or sites, which are never split.")
]
Folds = Annotated[
    int | None, scores(min=0, metavar="K", help="Folds; 5 by default, and 0 skips them.")
]
Repeats = Annotated[
    int | None, scores(min=1, metavar="N", help="1 by default; 50 with --train-size.")
]
TrainSize = Annotated[
    int | None, scores(metavar="N", help="Train on N subjects, and test on the rest.")
]
Permutations = Annotated[
    int, scores(min=0, metavar="N", help="For a permutation test; 999 is usual.")
]
Link = Annotated[
    Literal["logit", "probit"] | None, model(help="For two classes; logit by default.")
]
Chains = Annotated[int | None, model(min=1, metavar="N", help="4 by default.")]
Draws = Annotated[
    int | None,
    model(min=8, metavar="N", help="For each chain; by default enough."),
]
Jobs = Annotated[int, Option(metavar="N", callback=not_zero, help="Cores to use; -1 is all.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
