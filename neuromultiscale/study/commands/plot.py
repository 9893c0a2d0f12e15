"""The `plot` command."""

from neuromultiscale.atlas.loading import load_atlas
from neuromultiscale.features.region_values import read_region_values
from neuromultiscale.files import staged
from neuromultiscale.plotting.levels import plot_regions
from neuromultiscale.study.inputs.options import PlotOptions
from neuromultiscale.study.inputs.sources import DEFAULT_ATLAS
from neuromultiscale.study.inputs.tables import open_tables
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.results.folder import check_file


def run_plot(options: PlotOptions, say: Say) -> None:
    check_file(options.out, (".png", ".svg", ".pdf"), [options.values])
    with noting(say):
        atlas = load_atlas(options.atlas or DEFAULT_ATLAS, options.hierarchy)
        reader = open_tables(options.tables, (), say)
        values = read_region_values(options.values, atlas, options.column, reader)
        label = options.label or options.column or "Value"
        surface = options.surface
        figure = plot_regions(
            values, atlas, surface=surface, limits=options.limits, label=label, title=options.title
        )
    with staged(options.out) as draft:
        figure.savefig(draft)
    say(f"Wrote {options.out}.")
