import os
import subprocess
import sys

import numba

import neuromultiscale.samplers.core.compilation  # noqa: F401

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


# The row is shorter than a vector, but the memory after it is part of the same array.
OVERRUN = """
import numpy as np
from neuromultiscale.samplers.core.compilation import entry_point
from neuromultiscale.samplers.numerics.dense import add_row

@entry_point
def double(row):
    add_row(row, 1.0, row)

try:
    double(np.ones(64)[:10])
    print("ran", double.stats.cache_hits.total())
except IndexError:
    print("raised", double.stats.cache_hits.total())
"""


def test_checked_and_unchecked_code_never_share_a_cache_entry(tmp_path):
    script = tmp_path / "overrun.py"
    script.write_text(OVERRUN)

    def run(boundscheck):
        settings = {"NUMBA_BOUNDSCHECK": boundscheck, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, script]
        return subprocess.check_output(command, env=os.environ | settings, text=True).strip()

    assert [run(setting) for setting in "0101"] == ["ran 0", "raised 0", "ran 1", "raised 1"]


def test_a_terminal_is_told_of_compiling_and_only_then(tmp_path):
    fit = "from neuromultiscale.samplers.partition.point_cloud import nested_cells as f; "
    fit += "import numpy as np; one = np.zeros(1, int); f(one[None], one, one, one, [1], one)"
    settings = os.environ | {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1"}
    settings["NUMBA_CACHE_DIR"] = str(tmp_path)
    first, second = (
        subprocess.run([sys.executable, "-c", fit], env=settings, capture_output=True, check=True)
        for _ in range(2)
    )
    assert first.stderr.count(b"Compiling") == 1
    assert not second.stderr


def test_other_code_in_the_process_may_compile_a_function_without_a_module():
    """numba generates such a function for every `jitclass`."""
    generated = eval("lambda value: value + 1", {})
    assert generated.__module__ is None
    assert numba.njit(generated)(1) == 2
