"""The `plot` command."""

from pathlib import Path

from matplotlib.figure import Figure

from neuromultiscale import load_model
from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.loading import load_atlas, load_hierarchy
from neuromultiscale.atlas.naming import match_parcels
from neuromultiscale.features.region_values import (
    atlas_of_regions,
    read_region_values,
    region_names,
)
from neuromultiscale.io.subject_tables import TableReader
from neuromultiscale.models.core.interfaces import FindingsModel
from neuromultiscale.plotting.levels import draw_regions, plot_regions
from neuromultiscale.study.inputs.combined_regions import (
    TABLES_OF_REGIONS,
    is_combined,
    read_combined,
)
from neuromultiscale.study.inputs.options import PlotOptions
from neuromultiscale.study.inputs.sources import DEFAULT_ATLAS
from neuromultiscale.study.inputs.tables import open_tables
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.results.single_files import (
    FIGURE_SUFFIXES,
    check_file,
    holds_our_figure,
    write_figure,
)


def _recognise(options: PlotOptions, reader: TableReader, say: Say) -> str:
    """A hierarchy names the parcels, whichever of its levels the values are of."""
    if options.hierarchy:
        names = list(load_hierarchy(options.hierarchy).index)
        atlas = atlas_of_regions(names, options.hierarchy, load_atlas(DEFAULT_ATLAS))
    else:
        names = region_names(options.values, reader)
        atlas = atlas_of_regions(names, options.values, load_atlas(DEFAULT_ATLAS), options.map_name)
    say(f"Atlas: {atlas.name}, which the table names.")
    return atlas.name


def _with_levels_of_fit(name: str, values: Path) -> Atlas:
    """A fit's regions are those of its own hierarchy, whatever the atlas means by their names."""
    atlas = load_atlas(name)
    path = values.with_name("model.nc")
    model = load_model(path) if values.name in TABLES_OF_REGIONS and path.is_file() else None
    if not isinstance(model, FindingsModel):
        return atlas
    drawn = match_parcels(model.hierarchy_.index, atlas, values)
    return load_atlas(name, model.hierarchy_.loc[list(drawn)])


def _draw(options: PlotOptions, say: Say) -> Figure:
    label = options.label or options.column or "Value"
    surface = options.surface
    if is_combined(options.values):
        return draw_regions(read_combined(options), surface, options.limits, label, options.title)
    reader = open_tables(options.tables, (), say)
    name = options.atlas or _recognise(options, reader, say)
    if options.hierarchy:
        atlas = load_atlas(name, options.hierarchy)
    else:
        atlas = _with_levels_of_fit(name, Path(options.values).absolute())
    values = read_region_values(options.values, atlas, options.column, reader, options.map_name)
    return plot_regions(
        values, atlas, surface=surface, limits=options.limits, label=label, title=options.title
    )


def run_plot(options: PlotOptions, say: Say) -> None:
    inputs = filter(None, [options.values, options.hierarchy])
    check_file(options.out, FIGURE_SUFFIXES, inputs, options.overwrite, holds_our_figure)
    with noting(say):
        figure = _draw(options, say)
    write_figure(figure, options.out)
    say(f"Wrote {options.out}.")
