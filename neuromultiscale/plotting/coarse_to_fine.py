"""The modular posterior's cumulative fit at each resolution."""

from typing import cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import MapModel
from neuromultiscale.plotting.canvas import captioned_figure, plain
from neuromultiscale.plotting.grid import MapRow, draw_rows, show_matrix
from neuromultiscale.plotting.scales import DIVERGING, Limits, brain_limits
from neuromultiscale.plotting.structures import subcortical_parcels
from neuromultiscale.plotting.tables import align_levels, coefficient_sizes
from neuromultiscale.plotting.views import atlas_views, is_drawable

_MOST_NAMES = 24


def _cumulative_rows(model: MapModel, atlas: Atlas) -> list[MapRow]:
    tables = align_levels(model, atlas)
    del tables[TOTAL]
    unit = model.interpretation().unit
    total = np.zeros(len(atlas.parcels))
    is_subcortical = subcortical_parcels(atlas) if is_drawable(atlas) else None
    rows = []
    for level, table in tables.items():
        total = total + table["mean"].to_numpy(float)
        sizes = np.fmax(abs(total), coefficient_sizes([table], is_subcortical))
        limits = brain_limits(sizes, is_subcortical)
        rows.append(
            MapRow(f"Down to {level}", total, pd.factorize(table["region"])[0], limits, unit)
        )
    return rows


def _draw_strips(rows: list[MapRow], atlas: Atlas, title: str | None, caption: str) -> Figure:
    """Draw each map as a strip of parcels, in which every region's are side by side."""
    codes = [pd.factorize(names)[0] for _, names in atlas.hierarchy.items()]
    order = np.lexsort(codes[::-1])
    figure = captioned_figure(0.8 + 0.9 * len(rows), title, f"{caption} Grey: no data.")
    for axes, row in zip(figure.subplots(len(rows), squeeze=False)[:, 0], rows, strict=True):
        image = show_matrix(axes, row.values[None, order], DIVERGING, cast(Limits, row.limits))
        axes.set(aspect="auto", xticks=[])
        axes.set_yticks([0], [plain(row.name)])
        bar = figure.colorbar(image, aspect=6, pad=0.01, format="{x:.3g}")
        bar.set_label(row.unit.replace(" per ", "\nper "), fontsize=8)
        bar.ax.tick_params(labelsize=8)
    named = [names for _, names in atlas.hierarchy.items() if names.nunique() <= _MOST_NAMES]
    if named:
        middles = pd.Series(np.arange(len(order))).groupby(named[-1].to_numpy()[order]).mean()
        axes.set_xticks(middles, map(plain, middles.index), rotation=30, ha="right", fontsize=8)
    return figure


def plot_coarse_to_fine(model: MapModel, atlas: Atlas, title: str | None = None) -> Figure:
    """Draw the sum of the levels down to each one. Only for a modular posterior is that a fit."""
    rows = _cumulative_rows(model, atlas)
    caption = (
        "BM&Ms (Peruzzi 2019) fits each level to what the coarser ones left, and a row is its fit "
        "down to that level. It shows what each resolution adds, and does not locate effects. "
        f"Posterior means, with a scale for each row. {model.interpretation().sign}"
    )
    if not is_drawable(atlas):
        return _draw_strips(rows, atlas, title, caption)
    return draw_rows(rows, atlas_views(atlas, None), title, caption)
