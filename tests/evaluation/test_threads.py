"""Folds in threads share the warning filters and BLAS limits with their caller."""

import signal
import threading
import warnings

import pytest
from toy import HIERARCHY, toy

import neuromultiscale as nms
from neuromultiscale import parallel
from neuromultiscale.evaluation.tasks import Execution, run_tasks

IN_TWO_THREADS = Execution(2, None, progress=False)


def test_an_interrupted_run_stops_its_folds_and_leaves_warnings_on():
    X, score, _ = toy()
    both_run = threading.Barrier(2, timeout=60)
    ends = []

    def fold(_, number):
        both_run.wait()
        if number:
            raise KeyboardInterrupt
        try:
            nms.MultiscaleRegressor(HIERARCHY, n_draws=5000, n_jobs=1).fit(X, score)
        except BaseException as error:
            ends.append(type(error).__name__)

    filters = list(warnings.filters)
    with pytest.raises(KeyboardInterrupt):
        run_tasks(fold, None, 2, "Folds", IN_TWO_THREADS)
    assert ends == ["CancelledError"]
    assert warnings.filters == filters


def test_a_fold_stays_silent_when_a_library_empties_the_filters():
    def fold(_, number):
        warnings.resetwarnings()
        warnings.warn(f"Fold {number} speaks.", stacklevel=1)

    with warnings.catch_warnings(record=True, action="always") as caught:
        run_tasks(fold, None, 2, "Folds", IN_TWO_THREADS)
        warnings.warn("The caller speaks.", stacklevel=1)
    assert [str(each.message) for each in caught] == ["The caller speaks."]


def test_worker_processes_leave_ctrl_c_to_their_caller():
    def ignores_it(n_jobs):
        calls = [(signal.SIGINT,)] * 2
        found = parallel.run_in_workers(signal.getsignal, calls, "Asking", n_jobs, False)
        return {handler == signal.SIG_IGN for _, handler in found}

    before = signal.getsignal(signal.SIGINT)
    assert ignores_it(2) == {True}
    ignores_it(1)
    assert signal.getsignal(signal.SIGINT) == before
