"""From a multiscale estimator's settings to each level's prior."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from neuromultiscale.errors import InputError
from neuromultiscale.models.core.validation import check_between, check_choice
from neuromultiscale.models.inference.chains import Schedule
from neuromultiscale.samplers.multiscale.modules import Prior

PerLevel = float | Sequence[float] | None

# Which of the optional settings each prior has.
_SETTINGS = {
    "spike-slab": {"slab_scale", "inclusion_rate"},
    "g": {"g", "kappa"},
    "conjugate": {"slab_scale"},
}
MODULAR_SETTINGS = ("prior", *sorted(set().union(*_SETTINGS.values())))
KAPPA = 3.0
SCHEDULE = Schedule(first=250)


def level_priors(settings: Mapping[str, Any], n_regions: list[int], n_subjects: int) -> list[Prior]:
    """Read an estimator's parameters, for levels of so many regions."""
    kind = "spike-slab" if settings["prior"] is None else settings["prior"]
    n_levels = len(n_regions)
    check_choice("prior", kind, _SETTINGS)
    for name in MODULAR_SETTINGS[1:]:
        if settings[name] is not None and name not in _SETTINGS[kind]:
            raise InputError(f"prior={kind!r} has no {name}. Change one of the two.")

    def per_level(name: str, default: float, low: float = 0, high: float = math.inf) -> list[float]:
        setting = settings[name]
        if setting is None:
            return [default] * n_levels
        values = list(setting) if np.ndim(setting) else [setting] * n_levels
        if len(values) != n_levels:
            raise InputError(
                f"{name} has {len(values)} values. Give one, or {n_levels}: one a level."
            )
        for value in values:
            check_between(name, value, low, high)
        return [float(value) for value in values]

    # The kernels cap the evidence at exp(700), which a rarer inclusion could outweigh.
    if kind == "g":
        kappas = per_level("kappa", KAPPA, -600, 600)
        gs = per_level("g", float(n_subjects))
        return [Prior(float(expit(-kappa)), g=g) for kappa, g in zip(kappas, gs, strict=True)]
    rates = per_level("inclusion_rate", 1.0 if kind == "conjugate" else math.nan, 1e-250, 1)
    # A coarse level expects about one region. Left free, it takes up diffuse signal that belongs
    # to the parcels, along with noise that no later level can give back.
    sparsities = [*(max(float(count), 1.0) for count in n_regions[:-1]), 1.0]
    levels = zip(rates, per_level("slab_scale", math.nan), sparsities, strict=True)
    return [Prior(rate, slab, sparsity=sparsity) for rate, slab, sparsity in levels]
