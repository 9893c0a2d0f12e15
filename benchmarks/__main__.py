"""Reruns every figure in the manual: python benchmarks [SCRIPT [PART ...]].

Each script runs in a process of its own. All of them take some hours on two cores.
"""

import subprocess
import sys
import time
from pathlib import Path

SCRIPTS = [
    *("matrix", "targets", "selection", "sizes", "parcellation", "multiscale", "evaluation"),
    *("findings", "groups", "outliers", "whole_brain", "partition", "additive", "parafac"),
    *("response", "networks", "varying", "associations", "intervals", "studies", "contrasts"),
    *("worked_examples", "volumes", "permutations", "commands"),
]

wanted, parts = sys.argv[1:2], sys.argv[2:]
if not set(wanted) <= set(SCRIPTS):
    sys.exit(f"Choose from: {', '.join(SCRIPTS)}.")
failed = []
for name in wanted or SCRIPTS:
    print(f"\n# {name}", flush=True)
    start = time.perf_counter()
    if subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py"), *parts]):
        failed.append(name)
    print(f"\n{name} took {(time.perf_counter() - start) / 60:.1f} minutes.", flush=True)
sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)
