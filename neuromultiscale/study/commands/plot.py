"""The `plot` command."""

from neuromultiscale.atlas.loading import load_atlas
from neuromultiscale.features.region_values import read_region_values
from neuromultiscale.files import staged
from neuromultiscale.plotting.regions import plot_regions
from neuromultiscale.study.inputs.options import PlotOptions
from neuromultiscale.study.inputs.sources import DEFAULT_ATLAS
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.results.folder import check_file


def run_plot(options: PlotOptions, say: Say) -> None:
    check_file(options.out, (".png", ".svg", ".pdf"), [options.values])
    with noting(say):
        atlas = load_atlas(options.atlas or DEFAULT_ATLAS, options.hierarchy)
        figure = plot_regions(
            read_region_values(options.values, atlas, options.column),
            atlas,
            surface=options.surface,
            limits=options.limits,
            label=options.label or options.column or "Value",
            title=options.title,
        )
    with staged(options.out) as draft:
        figure.savefig(draft)
    say(f"Wrote {options.out}.")
