"""The `demo` command: simulate a cohort, fit it, and show planted beside recovered."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.atlas.loading import load_atlas
from neuromultiscale.datasets.hcp import simulate_hcp
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.io.tables import write_table
from neuromultiscale.models.reading import CORRECTIONS
from neuromultiscale.plotting.grid import Row, centred_limits, draw_rows
from neuromultiscale.plotting.tables import level_tables
from neuromultiscale.plotting.views import atlas_views
from neuromultiscale.study.fit import drafting
from neuromultiscale.study.folder import check_folder
from neuromultiscale.study.notes import Say, noting
from neuromultiscale.study.options import FitOptions, MapOptions


def _comparison(planted: pd.DataFrame, model: Any, atlas: Atlas) -> pd.DataFrame:
    """A row for each planted region."""
    levels = [
        pd.DataFrame({"level": level, "region": atlas.hierarchy[level], "planted": planted[level]})
        for level in planted
    ]
    regions = pd.concat(levels).query("planted != 0").drop_duplicates(["level", "region"])
    found = model.summary()[["level", "region", "mean", "lower", "upper", "selected"]]
    return regions.merge(found, how="left").rename(columns={"mean": "recovered"})


def _figure(planted: pd.DataFrame, model: Any, atlas: Atlas) -> Figure:
    rows, truths = [], planted.assign(**{TOTAL: planted.sum(axis=1)})
    for level, table in level_tables(model, atlas).items():
        truth, mean = truths[level].to_numpy(), table["mean"].to_numpy()
        if truth.any():
            regions, limits = pd.factorize(table["region"])[0], centred_limits(truth, mean)
            selected = table["selected"].eq(True).to_numpy()
            rows.append(
                Row(f"Planted {level}", truth, regions, np.zeros(len(truth), bool), limits, "Slope")
            )
            rows.append(Row(f"Recovered {level}", mean, regions, selected, limits, "Slope"))
    caption = f"{CORRECTIONS} Bold outline: sign probability at least 0.95."
    return draw_rows(
        rows, atlas_views(atlas, None), "Simulated cohort: planted and recovered effects", caption
    )


def run_demo(
    atlas_name: str, out: Path, n_subjects: int, seed: int, overwrite: bool, say: Say
) -> None:
    check_folder(out, overwrite, [])
    with noting(say):
        atlas = load_atlas(atlas_name)
    say(f"Simulating {n_subjects} subjects in HCP's folder layout, with effects at three scales.")
    with tempfile.TemporaryDirectory() as scratch:
        space = next(iter(atlas.sources))
        cohort = simulate_hcp(
            Path(scratch, "simulated"), atlas, n_subjects, spaces=[space], seed=seed
        )
        where = MapOptions(str(cohort.root), atlas_name, task="social", contrast="TOM-RANDOM")
        options = FitOptions(
            phenotypes=(cohort.phenotypes,), target="Score", out=out, seed=seed, overwrite=overwrite
        )
        with drafting(where, options, say, simulated=True) as draft:
            comparison = _comparison(cohort.planted, draft.model, atlas)
            write_table(comparison, draft.folder / "planted.tsv")
            _figure(cohort.planted, draft.model, atlas).savefig(draft.folder / "planted.png")
            say("\n" + comparison.to_string(index=False, float_format="{:.3f}".format) + "\n")
    say("planted.png shows the planted effects beside the recovered ones.")
