"""The data behind the report's rotatable cortex."""

import base64

import numpy as np
import pandas as pd

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.features.layout import Layout
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.models.core.interfaces import MapModel
from neuromultiscale.plotting.cortex import sulcal_light, vertex_parts
from neuromultiscale.plotting.grid import DIVERGING
from neuromultiscale.plotting.panels import NO_DATA
from neuromultiscale.plotting.tables import align_levels, atlas_of, coefficient_limits
from neuromultiscale.spaces.standard import Hemisphere, Mesh

_STEPS_PER_MM = 100


def _packed(array: np.ndarray, kind: str) -> str:
    return base64.b64encode(array.astype(kind).tobytes()).decode()


def _side(hemisphere: Hemisphere, parcels: np.ndarray) -> dict[str, str]:
    points = hemisphere.inflated
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    return {
        "points": _packed((points * _STEPS_PER_MM).round(), "<i2"),
        "faces": _packed(hemisphere.faces, "<u2"),
        "parcels": _packed(parcels, "<i4"),
        "light": _packed(255 * sulcal_light(hemisphere), "u1"),
    }


def _label(row: pd.Series, is_sum: bool) -> str:
    if np.isnan(row["mean"]):
        return f"{row.name}: no data"
    if is_sum:
        return f"{row.region}: {row['mean']:.3g}, summed over the levels"
    estimate = f"{row['mean']:.3g} ({row.lower:.3g} to {row.upper:.3g})"
    return f"{row.region}: {estimate}, sign probability {row.sign_probability:.2f}"


def _level(name: str, table: pd.DataFrame, of_parcels: bool, is_sum: bool) -> dict[str, object]:
    """Points are too many for a label each, so the page writes theirs from the numbers."""
    return {
        "name": name,
        "limit": float(f"{coefficient_limits([table])[1]:.3g}"),
        "means": _packed(table["mean"].to_numpy(float), "<f4"),
        "percents": _packed((100 * table["sign_probability"].fillna(0)).round().to_numpy(), "u1"),
        "selected": _packed(table["selected"].eq(True).to_numpy(), "u1"),
        "regions": pd.factorize(table["region"])[0].tolist() if of_parcels else None,
        "labels": [_label(row, is_sum) for _, row in table.iterrows()] if of_parcels else None,
    }


def viewer_data(model: MapModel, where: Atlas | Layout, mesh: Mesh) -> dict[str, object]:
    atlas = atlas_of(where)
    left, right = vertex_parts(atlas or where, mesh)
    data: dict[str, object] = {
        "stepsPerMm": _STEPS_PER_MM,
        "sides": [_side(mesh.left, left), _side(mesh.right, right)],
        "levels": [
            _level(name, table, atlas is not None, name == TOTAL and isinstance(where, Atlas))
            for name, table in align_levels(model, where).items()
        ],
        "noData": [round(255 * channel) for channel in NO_DATA],
        "palette": DIVERGING(np.arange(DIVERGING.N), bytes=True)[:, :3].tolist(),
    }
    if atlas is None:
        codes, names = pd.factorize(model.get_params()["regions"].iloc[:, -1])
        data |= {"names": list(map(str, names)), "nameOf": _packed(codes, "<i4")}
    return data
