"""One covariate's curve with its band, on axes that may also have categories."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from neuromultiscale.plotting.canvas import plain

RED, BLUE = "#b2182b", "#2166ac"
_MOST_LABELS = 30


def places(table: pd.DataFrame) -> np.ndarray:
    """Where each row of `effect` goes. Numbers go at their values, and the rest in turn after."""
    numbers = table["value"][table["ordered"]]
    if not len(numbers) or isinstance(numbers.iloc[0], str):
        return np.arange(float(len(table)))
    values = numbers.to_numpy(float)
    return np.append(
        values,
        values[-1] + 0.15 * (np.ptp(values) or 1) * np.arange(1, len(table) - len(values) + 1),
    )


def draw_band(
    axes: Axes, table: pd.DataFrame, colour: str = RED, line: bool = True, label: str | None = None
) -> None:
    """Few values, and categories, are points with intervals."""
    at, ordered = places(table), table["ordered"].to_numpy()
    apart = ~ordered | (ordered.sum() <= 8)
    joined, style = table[~apart], dict[str, Any](color=colour, label=label)
    axes.fill_between(
        at[~apart], joined["lower"], joined["upper"], alpha=0.22, linewidth=0, **style
    )
    axes.vlines(
        at[apart],
        table["lower"][apart],
        table["upper"][apart],
        colour,
        linewidth=1.2 if line else 7,
        alpha=1 if line else 0.22,
    )
    if line:
        axes.plot(at[ordered], table["mean"][ordered], color=colour, linewidth=1.2)
        axes.plot(at[apart], table["mean"][apart], "o", color=colour, markersize=3)


def _short(label: str) -> str:
    return label if len(label) <= 16 else f"{label[:8]}\u2026{label[-7:]}"


def label_axis(axes: Axes, table: pd.DataFrame, name: str) -> None:
    at, is_text = places(table), table["value"].map(lambda value: isinstance(value, str)).to_numpy()
    ticks, labels = at[is_text], [plain(_short(label)) for label in table["value"][is_text]]
    if len(numbers := at[~is_text]):
        round_ones = MaxNLocator(4).tick_values(numbers[0], numbers[-1])
        round_ones = (
            numbers
            if len(numbers) <= 3
            else round_ones[(numbers[0] <= round_ones) & (round_ones <= numbers[-1])]
        )
        ticks, labels = (
            np.append(round_ones, ticks),
            [
                EngFormatter(sep="")(tick) if abs(tick) >= 1e4 else f"{tick:.4g}"
                for tick in round_ones
            ]
            + labels,
        )
    every, upright = (
        -(-len(ticks) // _MOST_LABELS),
        len(labels) * (1 + max(map(len, labels), default=0)) > 150 * axes.get_position().width,
    )
    axes.set_xticks(
        ticks[::every], labels[::every], rotation=90 * upright, fontsize=8 if len(ticks) < 13 else 6
    )
    axes.set_xlabel(plain(name))
    axes.margins(x=0.25 if len(table) < 4 else 0.03)


def tidy(panels: Any) -> None:
    for axes in np.ravel(panels):
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(axis="y", labelsize=8)
