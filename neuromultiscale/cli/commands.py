"""Each command, and the flags that are its own."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from neuromultiscale import __version__
from neuromultiscale.cli import flags, responses
from neuromultiscale.study.options import FitOptions, MapOptions

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _with_lists(given: dict[str, Any]) -> dict[str, Any]:
    return flags.with_lists(given, "covariates", "categorical") | {
        "phenotypes": tuple(given["phenotypes"]),
        "classes": None if given["classes"] is None else flags.comma_list(given["classes"]),
    }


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
    out: flags.Folder = Path("demo"),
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
    phenotypes: flags.Phenotypes,
    target: flags.Target,
    out: flags.Folder,
    atlas: flags.Atlas = None,
    hierarchy: flags.Hierarchy = None,
    classes: flags.Classes = None,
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
    categorical: flags.Categorical = None,
    covariate_model: Annotated[
        Literal["monomer", "linear"] | None,
        flags.model(help="Whether numbers may act along curves, as by default, or only linearly."),
    ] = None,
    groups: flags.Groups = None,
    cv: flags.Folds = None,
    repeats: flags.Repeats = None,
    train_size: flags.TrainSize = None,
    permutations: flags.Permutations = 0,
    model: Annotated[
        Literal["multiscale", "voronoi", "parafac"],
        flags.model(help="Use the atlas's regions, learn regions, or fit a map of low rank."),
    ] = "multiscale",
    prior: Annotated[
        Literal["spike-slab", "g", "conjugate"] | None,
        flags.model(help="For multiscale; spike-slab by default."),
    ] = None,
    layout: Annotated[
        Literal["surface", "flat", "voxel", "centroid"] | None,
        flags.points(help="By default what suits the maps. PARAFAC takes flat or voxel."),
    ] = None,
    size: Annotated[
        str | None, flags.points(metavar="ROWSxCOLUMNS", help="For flat; 69x180 by default.")
    ] = None,
    resolution: Annotated[
        float | None, flags.points(metavar="MM", help="For voxel; 4 by default.")
    ] = None,
    cells: Annotated[
        str | None,
        flags.points(metavar="A,B", help="Voronoi cells at each level; 20,80,320 by default."),
    ] = None,
    moves: Annotated[
        int | None,
        flags.points(min=100, metavar="N", help="Voronoi moves at each level; by default enough."),
    ] = None,
    rank: Annotated[
        int | None, flags.points(min=1, metavar="N", help="For PARAFAC; 10 by default.")
    ] = None,
    link: flags.Link = None,
    chains: flags.Chains = None,
    draws: flags.Draws = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = -1,
    scheduler: flags.Scheduler = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Fit and cross-validate a model of a phenotype, and write a result folder with a report."""
    given = _with_lists(locals()) | {
        "size": flags.whole_numbers(size, "--size"),
        "cells": flags.whole_numbers(cells, "--cells"),
    }
    from neuromultiscale.study.fit import run_fit

    run_fit(flags.collect(MapOptions, given), flags.collect(FitOptions, given), typer.echo)


@app.command()
def phenotypes(
    phenotypes: Annotated[
        list[Path],
        Argument(metavar="FILE", help="CSV, TSV or xlsx. Several are joined by subject."),
    ],
    target: flags.Target,
    covariates: Annotated[list[str], Option(metavar="A,B", help="The columns to predict it from.")],
    out: flags.Folder,
    classes: flags.Classes = None,
    categorical: flags.Categorical = None,
    groups: flags.Groups = None,
    cv: flags.Folds = None,
    repeats: flags.Repeats = None,
    train_size: flags.TrainSize = None,
    permutations: flags.Permutations = 0,
    link: flags.Link = None,
    chains: flags.Chains = None,
    draws: flags.Draws = None,
    moves: Annotated[
        int | None, flags.model(min=60, metavar="N", help="By default until the curves settle.")
    ] = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = -1,
    scheduler: flags.Scheduler = None,
    overwrite: flags.Overwrite = False,
) -> None:
    """Find how phenotypes act on another, along curves and with no brain (MONOMER)."""
    options = flags.collect(FitOptions, _with_lists(locals()) | {"model": "monomer"})
    from neuromultiscale.study.phenotypes import run_phenotypes

    run_phenotypes(options, typer.echo)


app.command()(responses.activation)
app.command()(responses.connectome)


@app.command()
def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="A result folder of fit or phenotypes.")],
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
    where = flags.collect(MapOptions, locals())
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
    where = flags.collect(MapOptions, locals())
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
