import os
import socket
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import neuromultiscale as nms
from neuromultiscale.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """A test that would download something fails instead."""
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host not in ("127.0.0.1", "localhost", "::1", None):
            pytest.fail(f"A test tried to reach {host}.")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("NEUROMULTISCALE_TEST_DATA")
    if not folder:
        pytest.skip("Needs real data: set NEUROMULTISCALE_TEST_DATA (see docs/contributing.md).")
    return Path(folder).resolve()


@pytest.fixture
def gordon(data, monkeypatch):
    monkeypatch.setenv("NEUROMULTISCALE_DATA", str(data / "gordon333"))
    return nms.load_atlas("gordon333")


@pytest.fixture(scope="session")
def glasser():
    return nms.load_atlas("glasser360")


class Run(NamedTuple):
    status: int
    out: str
    error: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["neuromultiscale", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code, *capsys.readouterr())

    return run
