"""The normal slab of the included coefficients, and the prior of its SD."""

import math
from typing import NamedTuple

from neuromultiscale.samplers.core.compilation import kernel


class Slab(NamedTuple):
    """Included coefficients are normal. Their SD is half-Cauchy(`scale`), cut off at `widest`."""

    scale: float
    widest: float


@kernel
def log_slab_prior(slab: Slab, sd: float) -> float:
    """Return the log prior density of the logarithm of the slab's SD, up to a constant."""
    return math.log(sd / (1.0 + (sd / slab.scale) ** 2)) if sd < slab.widest else -math.inf
