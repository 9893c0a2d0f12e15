"""From a model file to the estimator that wrote it."""

from typing import Any

import neuromultiscale
from neuromultiscale.errors import InputError
from neuromultiscale.files import PathLike
from neuromultiscale.models.core.estimator import Estimator
from neuromultiscale.models.core.records import from_values
from neuromultiscale.models.core.storage import read_model


def load_model(path: PathLike) -> Any:
    """Open a file written by an estimator's `save`, in this version or an earlier one.

    It runs no code from the file.

    Parameters
    ----------
    path : str or Path
        Such as the `model.nc` of a result folder.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved.

    Examples
    --------
    >>> import numpy as np
    >>> import neuromultiscale as nms
    >>> X = np.random.default_rng(0).standard_normal((50, 4))
    >>> nms.MultiscaleRegressor(random_state=0).fit(X, X[:, 0] + X[::-1, 1]).save("model.nc")
    >>> nms.load_model("model.nc").coef_.shape
    (4,)
    """
    stored = read_model(path)
    kind = getattr(neuromultiscale, stored.estimator, None)
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        problem = f"{path} holds a {stored.estimator}, which this neuromultiscale does not have."
        raise InputError(f"{problem} Upgrade neuromultiscale.")
    state = from_values(kind.state_type, stored.state)
    return kind(**stored.parameters).restore(stored.posterior, state)
