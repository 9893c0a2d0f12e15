"""A network response's nodes and edges: as matrices, on the cortex, and through the brain."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.errors import InputError, counted
from neuromultiscale.features.nodes import parcel_centres, parcels_of_nodes
from neuromultiscale.models.posterior import SELECTION_THRESHOLD
from neuromultiscale.models.reading import edge_unit
from neuromultiscale.plotting.canvas import captioned_figure, plain
from neuromultiscale.plotting.grid import DIVERGING, Row, centred_limits, draw_rows
from neuromultiscale.plotting.panels import NO_DATA
from neuromultiscale.plotting.views import atlas_views

_MOST_NAMES, _MOST_EDGES = 40, 100


def _check(model: Any) -> None:
    if not hasattr(model, "node_probability_"):
        raise InputError("This figure takes a fitted NetworkResponseRegressor.")


def _limits(model: Any, place: int) -> tuple[float, float]:
    """At least the size of a typical edge's own estimate, so that nothing found looks pale."""
    edges = model.edge_summary().query("predictor == @model.predictors_[@place]")
    return centred_limits(edges["mean"].to_numpy(), np.array([edges["separate"].abs().median()]))


def plot_network(model: Any, *, title: str | None = None) -> Figure:
    """Draw each predictor's likeliest nodes beside its matrix of effects. It needs no atlas."""
    _check(model)
    figure = captioned_figure(
        5.2 * len(model.predictors_),
        title,
        "Left: the probability that a node is related to the predictor, in colour from 0.95. "
        "Right: the posterior mean effect on each edge, with the nodes in their own order. Grey: "
        "no data.",
    )
    rows = figure.subplots(len(model.predictors_), 2, squeeze=False, width_ratios=[1, 1.7])
    size, missing = len(model.nodes_), np.isnan(model.coef_sd())
    for place, (bars, matrix) in enumerate(rows):
        chances = pd.Series(model.node_probability_[place], model.nodes_).dropna()
        shown = chances.sort_values(ascending=False, kind="stable").head(_MOST_NAMES)
        colours = np.where(shown >= SELECTION_THRESHOLD, "#b2182b", "0.65")
        bars.barh(range(len(shown)), shown, color=colours)
        bars.set_yticks(range(len(shown)), list(map(plain, shown.index)), fontsize=7)
        bars.axvline(SELECTION_THRESHOLD, color="0.2", linewidth=0.6, linestyle=":")
        likeliest = f" (the likeliest {len(shown)} of {size:,})" * (len(shown) < len(chances))
        bars.set(xlim=(0, 1), ylim=(len(shown), -1), xlabel=f"Probability{likeliest}")
        bars.spines[["top", "right"]].set_visible(False)
        low, high = _limits(model, place)
        image = matrix.imshow(
            np.where(missing[place], np.nan, model.coef_[place]),
            DIVERGING.with_extremes(bad=NO_DATA),
            vmin=low,
            vmax=high,
            extent=(0.5, size + 0.5, size + 0.5, 0.5),
            interpolation="nearest",
        )
        matrix.set(title=plain(model.predictors_[place]), xlabel="Node number")
        figure.colorbar(image, ax=matrix, shrink=0.7).set_label(edge_unit(model), fontsize=8)
    return figure


def plot_nodes(
    model: Any, atlas: Atlas, *, surface: str | None = None, title: str | None = None
) -> Figure:
    """Draw each node's probability, and the mean effect on its edges, on the cortex or on slices.

    Nodes are matched to parcels by name, or follow `atlas.hierarchy` if they have no names.
    """
    _check(model)
    parcels, rows = parcels_of_nodes(model.nodes_, atlas), list[Row]()
    each, n_edges = np.arange(len(atlas.parcels)), np.isfinite(model.coef_sd()[0]).sum(axis=1) - 1
    for name, chance, coef in zip(
        model.predictors_, model.node_probability_, model.coef_, strict=True
    ):
        columns = np.c_[chance, coef.sum(axis=1) / np.where(n_edges, n_edges, np.nan)]
        chance, mean = (
            pd.DataFrame(columns, parcels)[parcels.notna()].reindex(atlas.parcels).T.values
        )
        selected = chance >= SELECTION_THRESHOLD
        unsure = np.array([0.0 if selected.any() else _limits(model, len(rows) // 2)[1]])
        rows.append(Row(name, chance, each, selected, (0, 1), "Node probability"))
        rows.append(Row(name, mean, each, selected, centred_limits(mean, unsure), "Mean effect"))
    caption = (
        "The probability that a node is related to the predictor, and the mean effect on its "
        f"edges ({edge_unit(model).lower()}), in which opposite signs cancel. Bold outline: "
        "probability at least 0.95."
    )
    return draw_rows(rows, atlas_views(atlas, surface), title, caption)


def plot_edges(model: Any, atlas: Atlas, *, title: str | None = None) -> Figure:
    """Draw the largest edge effects whose sign is sure, as lines between their parcels' centres."""
    from nilearn.plotting import plot_connectome  # It is slow to import.

    _check(model)
    parcels = parcels_of_nodes(model.nodes_, atlas)
    centres = parcel_centres(atlas).reindex(parcels).to_numpy()
    placed = np.flatnonzero(np.isfinite(centres[:, 0]))
    figure = captioned_figure(
        3.2 * len(model.predictors_),
        title,
        f"Edges whose sign has probability 0.95 or more, and at most the {_MOST_EDGES} largest. "
        f"Colour: {edge_unit(model).lower()}. Black nodes have probability 0.95 or more.",
    )
    panels = figure.subplots(len(model.predictors_), squeeze=False)[:, 0]
    for axes in panels:
        axes.set_title(" ")  # It keeps room for the label, since nilearn hides these axes.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    sure = np.where(model.sign_probability() >= SELECTION_THRESHOLD, model.coef_, 0)
    for place, axes in enumerate(panels):
        effects = sure[place][np.ix_(placed, placed)]
        sizes = np.sort(abs(effects[np.triu(effects) != 0]))
        effects[abs(effects) < sizes[-_MOST_EDGES:].min(initial=np.inf)] = 0
        selected = model.node_probability_[place, placed] >= SELECTION_THRESHOLD
        low, high = _limits(model, place)
        plot_connectome(
            effects,
            centres[placed],
            node_color=np.where(selected, "black", "0.7").tolist(),
            node_size=np.where(selected, 14, 3),
            edge_cmap=DIVERGING,
            edge_vmin=low,
            edge_vmax=high,
            edge_kwargs={"linewidth": 1},
            colorbar=bool(sizes.size),
            figure=figure,
            axes=axes,
        )
        count = f"{_MOST_EDGES} of " * (sizes.size > _MOST_EDGES) + counted(sizes.size, "sure edge")
        text = plain(f"{model.predictors_[place]}: {count}")
        figure.text(0.02, axes.get_position().y1, text, fontsize=10, va="bottom")
    return figure
