"""The `plot` command."""

from neuromultiscale.atlas.loading import load_atlas
from neuromultiscale.features.region_values import read_region_values
from neuromultiscale.plotting.levels import plot_regions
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


def run_plot(options: PlotOptions, say: Say) -> None:
    inputs = filter(None, [options.values, options.hierarchy])
    check_file(options.out, FIGURE_SUFFIXES, inputs, options.overwrite, holds_our_figure)
    with noting(say):
        atlas = load_atlas(options.atlas or DEFAULT_ATLAS, options.hierarchy)
        reader = open_tables(options.tables, (), say)
        values = read_region_values(options.values, atlas, options.column, reader)
        label = options.label or options.column or "Value"
        surface = options.surface
        figure = plot_regions(
            values, atlas, surface=surface, limits=options.limits, label=label, title=options.title
        )
    write_figure(figure, options.out)
    say(f"Wrote {options.out}.")
