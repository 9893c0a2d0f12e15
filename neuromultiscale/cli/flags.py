"""The arguments and flags that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option


def _panel(title: str) -> Any:
    return lambda *names, **details: Option(*names, rich_help_panel=title, **details)


hcp, template = _panel("HCP folders"), _panel("Path templates")
model, scores = _panel("Model"), _panel("Scores and tests")
voronoi = _panel("Voronoi model")


def comma_list(text: str | None) -> tuple[str, ...]:
    return tuple(filter(None, (item.strip() for item in (text or "").split(","))))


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
        help="gordon333 (the default), glasser360 or a label file. Voronoi also takes none.",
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
Seed = Annotated[int, Option(min=0, metavar="N", help="Fixes the result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result folder.")]
