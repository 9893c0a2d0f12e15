"""The data behind the report's rotatable cortex."""

import base64
from typing import Any

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.layout import Layout
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.reading import has_points
from neuromultiscale.plotting.cortex import sulcal_light, vertex_parts
from neuromultiscale.plotting.grid import DIVERGING
from neuromultiscale.plotting.levels import coefficient_limits
from neuromultiscale.plotting.panels import NO_DATA
from neuromultiscale.plotting.tables import atlas_of, level_tables
from neuromultiscale.spaces.standard import hemisphere

_STEPS_PER_MM = 100


def _packed(array: np.ndarray, kind: str) -> str:
    return base64.b64encode(array.astype(kind).tobytes()).decode()


def _side(side: str, parcels: np.ndarray) -> dict[str, str]:
    mesh = hemisphere(side)
    points = mesh.inflated - (mesh.inflated.min(axis=0) + mesh.inflated.max(axis=0)) / 2
    return {
        "points": _packed((points * _STEPS_PER_MM).round(), "<i2"),
        "faces": _packed(mesh.faces, "<u2"),
        "parcels": _packed(parcels, "<i4"),
        "light": _packed(255 * sulcal_light(side), "u1"),
    }


def _label(row: Any, is_sum: bool) -> str:
    if np.isnan(row.mean):
        return f"{row.Index}: no data"
    if is_sum:
        return f"{row.region}: {row.mean:.3g}, summed over the levels"
    bounds = f"({row.lower:.3g} to {row.upper:.3g})"
    return f"{row.region}: {row.mean:.3g} {bounds}, sign probability {row.sign_probability:.2f}"


def _level(name: str, table: pd.DataFrame, of_parcels: bool, is_sum: bool) -> dict[str, Any]:
    """Points are too many for a label each, so the page writes theirs from the numbers."""
    selected = table["selected"].eq(True).to_numpy()
    return {
        "name": name,
        "limit": float(f"{coefficient_limits([table])[1]:.3g}"),
        "means": _packed(table["mean"].to_numpy(float), "<f4"),
        "percents": _packed((100 * table["sign_probability"].fillna(0)).round().to_numpy(), "u1"),
        "selected": _packed(selected, "u1"),
        "regions": pd.factorize(table["region"])[0].tolist() if of_parcels else None,
        "labels": [_label(row, is_sum) for row in table.itertuples()] if of_parcels else None,
    }


def viewer_data(model: Any, where: Atlas | Layout) -> dict[str, Any]:
    atlas = atlas_of(where)
    left, right = vertex_parts(atlas or where)
    data = {
        "stepsPerMm": _STEPS_PER_MM,
        "sides": [_side("L", left), _side("R", right)],
        "levels": [
            _level(name, table, atlas is not None, name == TOTAL and not has_points(model))
            for name, table in level_tables(model, where).items()
        ],
        "noData": [round(255 * channel) for channel in NO_DATA],
        "palette": DIVERGING(np.arange(DIVERGING.N), bytes=True)[:, :3].tolist(),
    }
    if atlas is None:
        codes, names = pd.factorize(model.regions.iloc[:, -1])
        data |= {"names": list(map(str, names)), "nameOf": _packed(codes, "<i4")}
    return data
