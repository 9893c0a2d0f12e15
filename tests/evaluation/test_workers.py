"""The same numbers from one process, several, a cluster, and a resumed run."""

import os
import signal
import socket
import sys
import threading
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale.datasets.runs import simulate_fmriprep

X, SCORE, _ = toy()
MODEL = nms.MultiscaleRegressor(HIERARCHY, random_state=0)


def study(n_permutations=30, **where):
    scores = nms.evaluate(MODEL, X, SCORE, **where).scores
    test = nms.permutation_test(MODEL, X, SCORE, n_permutations=n_permutations, refit=True, **where)
    return scores["mean"].tolist(), scores["lower"].tolist(), test.null.tolist()


@pytest.fixture(scope="module")
def alone():
    return study(n_jobs=1)


@pytest.fixture(scope="module")
def local():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster:
        yield cluster


def test_two_processes(alone):
    assert study(n_jobs=2) == alone


def test_cluster_with_a_worker_killed_mid_run(alone, local, tmp_path):
    coef = MODEL.fit(X, SCORE).coef_
    with Client(local, set_as_default=False) as client:
        victim, done_by_then = min(client.run(os.getpid).values()), []

        def kill_after_a_few():
            while len(done := list(tmp_path.glob("permutations-*"))) < 4:
                time.sleep(0.01)
            os.kill(victim, signal.SIGKILL)
            done_by_then.append(len(done))

        threading.Thread(target=kill_after_a_few, daemon=True).start()
        with nms.cluster(local.scheduler_address):
            assert np.array_equal(MODEL.fit(X, SCORE).coef_, coef)
            assert any("run_chain" in name for name in local.scheduler.task_prefixes)
            assert study(checkpoints=tmp_path) == alone
            sent = [key for key in local.scheduler.tasks if str(key).startswith("shared-")]
        assert len(sent) == 4  # The designs of the fit and of its two coarser models, and the plan.
        assert done_by_then[0] < 25


def test_a_cluster_makes_the_same_contrast_maps(local, tmp_path):
    def maps(name):
        nms.compute_contrasts(runs, tmp_path / name, contrasts="mental - rnd", n_jobs=1)
        return [file.read().values for file in nms.load_contrasts(tmp_path / name).files.values()]

    runs = simulate_fmriprep(tmp_path / "bids", [[1.0] * 4, [0.5] * 4])
    with nms.cluster(local.scheduler_address):
        on_cluster = maps("on_cluster")
    with Client(local, set_as_default=False) as client:
        has_fitted = client.run(lambda: "neuromultiscale.features.first_level" in sys.modules)
    assert any(has_fitted.values())
    assert np.array_equal(on_cluster, maps("here"))


def test_absent_scheduler_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(nms.InputError, match="No Dask scheduler answers"), nms.cluster(address):
            pass


def test_finished_folds_are_reused_only_for_the_same_trial(tmp_path):
    def run(model=MODEL, X=X, y=SCORE, **options):
        return nms.evaluate(model, X, y, cv=3, n_jobs=1, checkpoints=tmp_path, **options)

    first = run()
    min(tmp_path.iterdir()).write_bytes(b"PK cut short")
    again = run()
    assert (first.n_resumed, again.n_resumed) == (0, 2)
    assert again.scores.equals(first.scores)
    nudged = X.copy()
    nudged.iloc[0, 0] += 1e-9
    changes = [
        {"X": nudged},
        {"random_state": 1},
        {"model": nms.MultiscaleRegressor(HIERARCHY, n_sweeps=5)},
    ]
    assert [run(**change).n_resumed for change in changes] == [0, 0, 0]
