"""Source archives, fetched from a small index on this machine."""

import hashlib
import io
import json
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import click
import pytest
from support import write_project

from bench.archives import unpack_archive


@pytest.fixture
def publish(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/simple")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def put(names, digest=None):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name in names:
                archive.addfile(tarfile.TarInfo(name))
        content, filename = buffer.getvalue(), "my_shop-1.0.tar.gz"
        hashes = {"sha256": digest or hashlib.sha256(content).hexdigest()}
        page = {"files": [{"filename": filename, "url": f"../../{filename}", "hashes": hashes}]}
        write_project(folder, {filename: content, "simple/my-shop/index.html": json.dumps(page)})

    yield put
    server.shutdown()
    server.server_close()


def test_the_top_folder_becomes_the_target(publish, tmp_path):
    publish(["my_shop-1.0/tests/test_cart.py"])
    unpack_archive("My_Shop", "1.0", tmp_path / "sdist" / "shop")
    assert (tmp_path / "sdist" / "shop" / "tests" / "test_cart.py").is_file()


@pytest.mark.parametrize(
    ("names", "digest", "version", "complaint"),
    [
        (["my_shop-1.0/a.py", "../outside.py"], None, "1.0", "outside the destination"),
        (["my_shop-1.0/a.py"], "0" * 64, "1.0", "SHA-256"),
        (["my_shop-1.0/a.py"], None, "2.0", "no such archive"),
        (["a.py"], None, "1.0", "one folder"),
    ],
)
def test_a_bad_archive_leaves_nothing(publish, tmp_path, names, digest, version, complaint):
    publish(names, digest)
    with pytest.raises(click.ClickException, match=complaint):
        unpack_archive("my-shop", version, tmp_path / "sdist" / "shop")
    assert not list(tmp_path.glob("sdist/*"))
