import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import neuromultiscale as nms
from neuromultiscale.atlas.downloads import Download, fetch


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A file on a loopback server, and an empty cache."""
    monkeypatch.setenv("NEUROMULTISCALE_DATA", str(tmp_path / "cache"))
    (tmp_path / "served.nii").write_bytes(b"labels")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/served.nii"
        yield Download(url, hashlib.sha256(b"labels").hexdigest(), "labels.nii")
        server.shutdown()


def test_downloads_once(served, tmp_path):
    assert fetch(served) == tmp_path / "cache/labels.nii"
    (tmp_path / "served.nii").unlink()
    assert fetch(served).read_bytes() == b"labels"


@pytest.mark.parametrize("content", [b"tampered", None])
def test_failed_download_leaves_nothing_and_names_the_remedy(served, tmp_path, content):
    path = tmp_path / "served.nii"
    path.write_bytes(content) if content else path.unlink()
    with pytest.raises(nms.InputError, match="NEUROMULTISCALE_DATA"):
        fetch(served)
    assert not list((tmp_path / "cache").iterdir())


def test_other_file_under_our_name_is_refused_and_kept(served):
    fetch(served).write_bytes(b"renumbered")
    with pytest.raises(nms.InputError, match="checksum differs"):
        fetch(served)
    assert served.path.read_bytes() == b"renumbered"
