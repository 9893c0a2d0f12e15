import subprocess
import sys

FITS = """
import warnings, numpy as np, neuromultiscale as nms
from numba.core.event import install_recorder
warnings.simplefilter("ignore")
X = np.random.default_rng(0).standard_normal((40, 6))
with install_recorder("numba:compile") as compiled:
    for kind in (nms.MultiscaleRegressor, nms.VoronoiRegressor, nms.MonomerRegressor):
        print(kind(random_state=0).brief().fit(X, X[:, 0]).predict(X[:1])[0])
print(len(compiled.buffer))
"""


def test_a_second_run_compiles_nothing_and_gives_the_same_numbers():
    (*first, _), (*second, n_compiled) = (
        subprocess.check_output([sys.executable, "-c", FITS], text=True).split() for _ in range(2)
    )
    assert (second, n_compiled) == (first, "0")
