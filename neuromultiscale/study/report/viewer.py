"""The data behind the report's rotatable cortex."""

import base64
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize, to_hex

from neuromultiscale.atlas.atlas import Atlas
from neuromultiscale.hierarchy import TOTAL
from neuromultiscale.plotting.cortex import sulcal_light, vertex_parcels
from neuromultiscale.plotting.grid import DIVERGING
from neuromultiscale.plotting.levels import by_parcel, coefficient_limits
from neuromultiscale.plotting.panels import NO_DATA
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


def _label(row: Any, level: str) -> str:
    if np.isnan(row.mean):
        return f"{row.Index}: no data"
    if level == TOTAL:
        return f"{row.region}: {row.mean:.3g}, summed over the levels"
    bounds = f"({row.lower:.3g} to {row.upper:.3g})"
    return f"{row.region}: {row.mean:.3g} {bounds}, sign probability {row.sign_probability:.2f}"


def _level(name: str, table: pd.DataFrame) -> dict[str, Any]:
    limits, mean = coefficient_limits([table]), table["mean"].to_numpy(float)
    colours = np.where(np.isnan(mean)[:, None], NO_DATA, DIVERGING(Normalize(*limits)(mean))[:, :3])
    return {
        "name": name,
        "limit": float(f"{limits[1]:.3g}"),
        "colours": (255 * colours).round().astype(int).tolist(),
        "regions": pd.factorize(table["region"])[0].tolist(),
        "selected": table["selected"].eq(True).tolist(),
        "labels": [_label(row, name) for row in table.itertuples()],
    }


def viewer_data(model: Any, atlas: Atlas) -> dict[str, Any]:
    left, right = vertex_parcels(atlas)
    return {
        "stepsPerMm": _STEPS_PER_MM,
        "sides": [_side("L", left), _side("R", right)],
        "levels": [_level(name, table) for name, table in by_parcel(model, atlas)],
        "noData": [round(255 * channel) for channel in NO_DATA],
        "ramp": [to_hex(DIVERGING(share)) for share in np.linspace(0, 1, 11)],
    }
