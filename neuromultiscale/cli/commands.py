"""Each command, and the flags that are its own."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from neuromultiscale import __version__
from neuromultiscale.cli import flags
from neuromultiscale.study.options import FitOptions, MapOptions

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _collect(kind: Any, given: dict[str, Any]) -> Any:
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find whether brain maps predict a phenotype, where, and at what scale."""


@app.command()
def demo(
    atlas: Annotated[str, Option(metavar="NAME|FILE", help="As for fit.")] = "glasser360",
    out: Annotated[Path, Option(metavar="DIR", help="The result folder.")] = Path("demo"),
    subjects: Annotated[int, Option(min=20, max=5000, metavar="N", help="Cohort size.")] = 300,
    seed: flags.Seed = 0,
    overwrite: flags.Overwrite = False,
) -> None:
    """Simulate a cohort, fit it, and show the planted effects beside the recovered ones."""
    from neuromultiscale.study.demo import run_demo

    run_demo(atlas, out, subjects, seed, overwrite, typer.echo)


@app.command()
def fit(
    maps: flags.Maps,
    phenotypes: Annotated[
        list[Path], Option(metavar="FILE", help="CSV, TSV or xlsx. Repeat it to join tables.")
    ],
    target: Annotated[str, Option(metavar="COLUMN", help="A number, or two classes.")],
    out: Annotated[Path, Option(metavar="DIR", help="The result folder.")],
    atlas: flags.Atlas = None,
    hierarchy: flags.Hierarchy = None,
    classes: Annotated[
        str | None,
        Option(metavar="NEG,POS", help="By default the later label in sorted order is positive."),
    ] = None,
    task: flags.Task = None,
    contrast: flags.Contrast = None,
    statistic: flags.Statistic = None,
    space: flags.Space = None,
    smoothing: flags.Smoothing = None,
    registration: flags.Registration = None,
    map_name: flags.MapName = None,
    mask: flags.Mask = None,
    covariates: Annotated[
        list[str] | None, flags.model(metavar="A,B", help="Phenotypes to adjust for.")
    ] = None,
    categorical: Annotated[
        list[str] | None, flags.model(metavar="A,B", help="Covariates whose numbers are codes.")
    ] = None,
    groups: Annotated[
        str | None, flags.scores(metavar="COLUMN", help="Families or sites, which are never split.")
    ] = None,
    cv: Annotated[
        int | None, flags.scores(min=0, metavar="K", help="Folds; 5 by default, and 0 skips them.")
    ] = None,
    repeats: Annotated[
        int | None, flags.scores(min=1, metavar="N", help="1 by default; 50 with --train-size.")
    ] = None,
    train_size: Annotated[
        int | None, flags.scores(metavar="N", help="Train on N subjects, and test on the rest.")
    ] = None,
    permutations: Annotated[
        int, flags.scores(min=0, metavar="N", help="For a permutation test; 999 is usual.")
    ] = 0,
    model: Annotated[
        Literal["multiscale", "voronoi"],
        flags.model(help="Use the atlas's regions, or learn regions from the data."),
    ] = "multiscale",
    prior: Annotated[
        Literal["spike-slab", "g", "conjugate"] | None,
        flags.model(help="For multiscale; spike-slab by default."),
    ] = None,
    layout: Annotated[
        Literal["surface", "flat", "voxel", "centroid"] | None,
        flags.voronoi(help="By default surface, voxel or centroid, as suits the maps."),
    ] = None,
    size: Annotated[
        str | None, flags.voronoi(metavar="ROWSxCOLUMNS", help="For flat; 69x180 by default.")
    ] = None,
    resolution: Annotated[
        float | None, flags.voronoi(metavar="MM", help="For voxel; 4 by default.")
    ] = None,
    cells: Annotated[
        str | None,
        flags.voronoi(metavar="A,B", help="Expected at each level; 20,80,320 by default."),
    ] = None,
    moves: Annotated[
        int | None,
        flags.voronoi(
            min=100, metavar="N", help="At each level; by default until the map settles."
        ),
    ] = None,
    link: Annotated[
        Literal["logit", "probit"] | None, flags.model(help="For two classes; logit by default.")
    ] = None,
    chains: Annotated[int | None, flags.model(min=1, metavar="N", help="4 by default.")] = None,
    draws: Annotated[
        int | None,
        flags.model(min=8, metavar="N", help="For each chain; by default until they agree."),
    ] = None,
    seed: flags.Seed = 0,
    jobs: Annotated[
        int, Option(metavar="N", callback=flags.not_zero, help="Cores to use; -1 is all.")
    ] = -1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    ] = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Fit and cross-validate a model of a phenotype, and write a result folder with a report."""
    given = locals() | {
        "phenotypes": tuple(phenotypes),
        "classes": None if classes is None else flags.comma_list(classes),
        "size": flags.whole_numbers(size, "--size"),
        "cells": flags.whole_numbers(cells, "--cells"),
        "covariates": flags.comma_list(",".join(covariates or [])),
        "categorical": flags.comma_list(",".join(categorical or [])),
    }
    from neuromultiscale.study.fit import run_fit

    run_fit(_collect(MapOptions, given), _collect(FitOptions, given), typer.echo)


@app.command()
def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="A result folder of fit.")],
    maps: flags.Maps,
    out: Annotated[Path, Option(metavar="FILE", help="A .csv or .tsv file.")],
    phenotypes: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The covariates, if the model has any.")
    ] = None,
    atlas: Annotated[
        str | None, Option(metavar="FILE", help="The label file of the fit, if it has moved.")
    ] = None,
    map_name: flags.MapName = None,
    mask: flags.Mask = None,
) -> None:
    """Predict new subjects from a result folder, with 95% intervals."""
    where = _collect(MapOptions, locals())
    from neuromultiscale.study.predict import run_predict

    run_predict(folder, where, phenotypes or [], out, typer.echo)


@app.command()
def parcellate(
    maps: flags.Maps,
    out: Annotated[Path, Option(metavar="FILE", help="A .csv or .tsv file.")],
    atlas: flags.Atlas = None,
    hierarchy: flags.Hierarchy = None,
    task: flags.Task = None,
    contrast: flags.Contrast = None,
    statistic: flags.Statistic = None,
    space: flags.Space = None,
    smoothing: flags.Smoothing = None,
    registration: flags.Registration = None,
    map_name: flags.MapName = None,
    mask: flags.Mask = None,
) -> None:
    """Write each subject's mean in each parcel."""
    where = _collect(MapOptions, locals())
    from neuromultiscale.study.parcellate import run_parcellate

    run_parcellate(where, out, typer.echo)


@app.command()
def plot(
    values: Annotated[
        Path, Argument(metavar="VALUES", help="A table of parcels and values, or a regions.tsv.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf file.")],
    atlas: flags.Atlas = None,
    hierarchy: flags.Hierarchy = None,
    column: Annotated[str | None, Option(metavar="NAME", help="Draw only this column.")] = None,
    surface: Annotated[
        Literal["inflated", "flat", "slices"] | None,
        Option(help="By default inflated, or slices for a volume atlas."),
    ] = None,
    limits: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="Of the colours; by default centred on zero."),
    ] = None,
    label: Annotated[str | None, Option(metavar="TEXT", help="For the colour bars.")] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="Above the figure.")] = None,
) -> None:
    """Draw a table of parcel values on the brain."""
    from neuromultiscale.study.plot import run_plot

    style = {"surface": surface, "limits": limits, "title": title}
    run_plot(
        values, atlas, hierarchy, column, out, typer.echo, label=label or column or "Value", **style
    )


@app.command()
def atlases() -> None:
    """List the atlases that load by name."""
    from neuromultiscale.study.atlases import list_atlases

    list_atlases(typer.echo)
