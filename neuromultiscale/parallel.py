"""Where work runs. Everything goes through joblib, and `cluster` points joblib at Dask."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from neuromultiscale import __version__
from neuromultiscale.errors import InputError

# joblib sizes its queue by the cores present at the start, and with one core it stays at home.
# A batch system's cluster starts small and grows.
_CORES_TO_QUEUE_FOR = 1000

_ACTIVE: ContextVar[tuple[Any, dict[str, Any]] | None] = ContextVar("cluster", default=None)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "A scheduler needs Dask. Install neuromultiscale with its `cluster` extra."
        ) from error
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints, such as tcp://node1:8786."
        ) from error


def _check_workers(client: Any, address: str) -> None:
    client.wait_for_workers(1)
    answers = client.run(version, "neuromultiscale", on_error="return")
    if set(map(str, answers.values())) != {__version__}:
        raise InputError(
            f"The workers at {address} do not all have neuromultiscale {__version__}. Start them "
            "from the environment that this runs in."
        )


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Run chains, folds and permutations on the Dask cluster with this scheduler.

    It waits until there is a worker. The results are those of a single process.
    """
    with _connect(address) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        _check_workers(client, address)
        with joblib.parallel_config(backend="dask", client=client):
            backend, _ = joblib.parallel.get_active_backend()
            backend.effective_n_jobs = lambda n_jobs: _CORES_TO_QUEUE_FOR
            token = _ACTIVE.set((client, {}))
            try:
                yield
            finally:
                _ACTIVE.reset(token)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Chains fill the cores already, and sums that threads share round differently."""
    return _libraries().limit(limits=1)


@contextmanager
def on_one_core() -> Iterator[None]:
    """For a task that is one of many. Its numbers are then the same on every worker."""
    with one_blas_thread(), joblib.parallel_config(backend="sequential"):
        yield


def memory_of_a_task() -> float | None:
    """In bytes, the least that a thread of the cluster has. None if there is no cluster."""
    if (active := _ACTIVE.get()) is None:
        return None
    shares = active[0].run(_memory_a_thread).values()
    return min(filter(None, shares), default=float("inf"))


def _memory_a_thread(dask_worker: Any) -> float:
    return (dask_worker.memory_manager.memory_limit or 0) / dask_worker.state.nthreads


class _Sealed:
    """Keeps Dask from looking inside the data for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def share(data: Any) -> Any:
    """Stands for `data` as an argument of joblib tasks, so that it goes to a cluster only once.

    The scheduler keeps it, so it outlives any worker.
    """
    active, (backend, _) = _ACTIVE.get(), joblib.parallel.get_active_backend()
    if active is None or not hasattr(backend, "client"):
        return data
    client, sent = active
    if (key := joblib.hash(data)) not in sent:
        sent[key] = client.submit(getattr, _Sealed(data), "content", key=f"shared-{key}")
    return sent[key]
