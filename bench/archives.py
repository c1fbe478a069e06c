"""Fetches source archives. `pip download` would run their build scripts, so it is not used."""

import hashlib
import io
import os
import sys
import tarfile
import tempfile
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import Request, urlopen

import click
import msgspec
from packaging.utils import canonicalize_name

_DEFAULT_INDEX = "https://pypi.org/simple"
_SIMPLE_JSON = "application/vnd.pypi.simple.v1+json"
_TIMEOUT_SECONDS = 120


class _File(msgspec.Struct):
    filename: str
    url: str
    hashes: dict[str, str]


class _Listing(msgspec.Struct):
    files: list[_File]


def unpack_archive(name: str, version: str, target: Path) -> None:
    """Make `target` the top folder of a release's source archive."""
    print(f"fetching the source of {name} {version}", file=sys.stderr)
    try:
        _extract(_download(name, version), target)
    except (OSError, ValueError, tarfile.TarError, msgspec.DecodeError) as error:
        raise click.ClickException(f"the source of {name} {version}: {error}") from None


def _download(name: str, version: str) -> bytes:
    index = os.environ.get("PIP_INDEX_URL") or _DEFAULT_INDEX
    page = f"{index.rstrip('/')}/{canonicalize_name(name)}/"
    listing = msgspec.json.decode(_get(page, _SIMPLE_JSON), type=_Listing)
    file = next((one for one in listing.files if one.filename.endswith(f"-{version}.tar.gz")), None)
    if file is None:
        raise ValueError("the index lists no such archive")
    content = _get(urljoin(page, file.url), "*/*")
    if hashlib.sha256(content).hexdigest() != file.hashes.get("sha256"):
        raise ValueError(f"{file.filename} does not have the SHA-256 that the index gives")
    return content


def _get(url: str, accept: str) -> bytes:
    with urlopen(Request(url, headers={"Accept": accept}), timeout=_TIMEOUT_SECONDS) as response:
        content: bytes = response.read()
    return content


def _extract(content: bytes, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            files = [member for member in archive if member.isfile()]
            archive.extractall(scratch, files, filter="data")  # refuses paths that lead outside
        tops = list(Path(scratch).iterdir())
        if len(tops) != 1 or not tops[0].is_dir():
            raise ValueError("expected one folder in the archive")
        tops[0].rename(target)
