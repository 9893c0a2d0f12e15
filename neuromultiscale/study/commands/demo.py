"""The `demo` command: simulate a cohort, fit it, and show planted beside recovered."""

import tempfile
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.loading import load_atlas
from neuromultiscale.datasets.hcp import simulate_hcp
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.core.interfaces import MapModel
from neuromultiscale.plotting.grid import MapRow, centred_limits, draw_rows
from neuromultiscale.plotting.tables import align_levels
from neuromultiscale.plotting.views import atlas_views
from neuromultiscale.study.commands.fit import run_fit
from neuromultiscale.study.inputs import options as groups
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.results.folder import check_folder
from neuromultiscale.thresholds import AT_LEAST


def _compare(planted: pd.DataFrame, model: MapModel, atlas: Atlas) -> pd.DataFrame:
    """Make a table with a row for each planted region."""
    levels = [
        pd.DataFrame({"level": level, "region": atlas.hierarchy[level], "planted": planted[level]})
        for level in planted
    ]
    regions = pd.concat(levels).query("planted != 0").drop_duplicates(["level", "region"])
    found = model.summary()[["level", "region", "mean", "lower", "upper", "selected"]]
    return regions.merge(found, how="left").rename(columns={"mean": "recovered"})


def _draw(planted: pd.DataFrame, model: MapModel, atlas: Atlas) -> Figure:
    truths = planted.assign(**{TOTAL: planted.sum(axis=1)})
    meaning = model.interpretation()
    rows = []
    for level, table in align_levels(model, atlas).items():
        truth = truths[level].to_numpy()
        mean = table["mean"].to_numpy()
        if truth.any():
            regions = pd.factorize(table["region"])[0]
            limits = centred_limits(truth, mean)
            selected = table["selected"].eq(True).to_numpy()
            rows.append(MapRow(f"Planted {level}", truth, regions, limits, meaning.unit))
            rows.append(MapRow(f"Recovered {level}", mean, regions, limits, meaning.unit, selected))
    title = "Simulated cohort: planted and recovered effects"
    caption = f"{meaning.levels} Bold outline: sign probability {AT_LEAST}."
    return draw_rows(rows, atlas_views(atlas, None), title, caption)


def run_demo(options: groups.DemoOptions, say: Say) -> None:
    n_subjects = options.subjects
    destination = groups.FolderOptions(out=options.out, overwrite=options.overwrite)
    check_folder(destination)
    with noting(say):
        atlas = load_atlas(options.atlas)
    say(f"Simulating {n_subjects} subjects in HCP's folder layout, with effects at three scales.")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "simulated")
        spaces = list(atlas.sources)[:1]
        cohort = simulate_hcp(root, atlas, n_subjects, spaces=spaces, seed=options.seed)

        def write_truth(model: MapModel, folder: Path) -> None:
            comparison = _compare(cohort.planted, model, atlas)
            write_table(comparison, folder / "planted.tsv")
            _draw(cohort.planted, model, atlas).savefig(folder / "planted.png")
            say("\n" + comparison.to_string(index=False, float_format="{:.3f}".format) + "\n")

        fit = groups.FitOptions(
            maps=groups.MapOptions(
                maps=str(cohort.root), atlas=options.atlas, task="social", contrast="TOM-RANDOM"
            ),
            cohort=groups.CohortOptions(phenotypes=(cohort.phenotypes,), target="Score"),
            sampling=groups.SamplingOptions(seed=options.seed),
            folder=destination,
        )
        run_fit(fit, say, write_truth)
    say("planted.png shows the planted effects beside the recovered ones.")
