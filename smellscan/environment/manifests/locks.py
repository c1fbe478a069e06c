"""The lock files of uv, Poetry, PDM and Pixi, and `pylock.toml` (PEP 751)."""

from collections.abc import Iterator
from pathlib import Path
from posixpath import basename
from typing import Any

import msgspec

from smellscan.core.patterns import regex
from smellscan.core.versions import content_digest
from smellscan.environment.disk import read_bytes
from smellscan.environment.distributions import normalised
from smellscan.environment.manifests.documents import (
    DamagedError,
    items_of,
    node_at,
    parse_toml,
    parse_yaml,
    text_of,
    value_at,
)
from smellscan.environment.manifests.model import decoded
from smellscan.environment.outline_cache import OutlineCache

_PYLOCK = regex(r"(?:^|/)pylock\.(?:[^./]+\.)?toml$")
_NAME = regex(r"[\w.-]*")
_CONDA_ARCHIVE = regex(r"([^/]+)-([^-/]+)-[^-/]+\.(?:conda|tar\.bz2)$")
_PYPI_PURL = regex(r"pkg:pypi/([\w.-]+)")


class Locked(msgspec.Struct, frozen=True, array_like=True):
    """One package in a lock file."""

    name: str  # normalised
    version: str
    needs: tuple[str, ...] | None  # with those of all its extras; None if they are not on record
    marker: str = ""
    line: int = 1
    column: int = 1
    is_conda: bool = False


class Lock(msgspec.Struct, frozen=True):
    """What a lock file holds."""

    packages: tuple[Locked, ...] = ()
    damage: str = ""  # why it cannot be read


def is_pylock(path: str) -> bool:
    """Whether a file is named as PEP 751 asks."""
    return path.endswith(".toml") and bool(_PYLOCK.search(path))


def is_lock(path: str) -> bool:
    """Whether a file's name says that it is a lock file."""
    return path.endswith(("uv.lock", "poetry.lock", "pdm.lock", "pixi.lock")) or is_pylock(path)


def read_lock(path: str, data: bytes, cache_folder: Path | None) -> Lock:
    """A lock file can run to megabytes, so what it holds is cached by its content."""
    read = _pixi_packages if path.endswith("pixi.lock") else _toml_packages
    cache = OutlineCache(cache_folder / "libraries") if cache_folder else None
    code = read_bytes(__file__)
    question = ascii((basename(path), content_digest(data), content_digest(code or b"")))
    if cache and code and (answer := cache.load_answer(question)):
        return msgspec.json.decode(answer[0], type=Lock)
    try:
        lock = Lock(tuple(package for package in read(decoded(data)) if package.name))
    except DamagedError as error:
        lock = Lock(damage=str(error))
    if cache and code:
        cache.store_answer(question, [msgspec.json.encode(lock).decode()])
    return lock


def _toml_packages(text: str) -> Iterator[Locked]:
    document = parse_toml(text)
    # The parser keeps no positions.
    places = {
        line.partition("=")[2].strip(" \"'"): (number, len(line) - len(line.split("=")[1].lstrip()))
        for number, line in enumerate(text.split("\n"), 1)
        if line.startswith("name") and line.count("=") == 1
    }
    for package in _entries(document.get("package")):
        extras = value_at(package, "optional-dependencies")
        lists = [
            value_at(package, "dependencies"),
            *(extras.values() if type(extras) is dict else ()),
        ]
        needs = tuple(_name(need) for each in lists for need in _entries(each))
        yield Locked(_name(package), _text(package, "version"), needs)
    for package in _entries(document.get("packages")):
        line, quote = places.get(_text(package, "name"), (1, -1))
        version, marker = _text(package, "version"), _text(package, "marker")
        yield Locked(_name(package), version, None, marker, line, quote + 2)


def _pixi_packages(text: str) -> Iterator[Locked]:
    """A conda package is also listed under the name that it has on PyPI."""
    for package in items_of(node_at(parse_yaml(text), "packages")):
        name, version, kind, address = (
            text_of(node_at(package, key)) for key in ("name", "version", "kind", "conda")
        )
        if archive := _CONDA_ARCHIVE.search(address):
            name, version = name or archive[1], version or archive[2]
        needs, requires, purls = (
            list(map(text_of, items_of(node_at(package, key))))
            for key in ("depends", "requires_dist", "purls")
        )
        line, is_conda = package.start_mark.line + 1, bool(address) or kind == "conda"
        needed = tuple(map(_name, needs + requires))
        yield Locked(_name(name), version, needed, line=line, is_conda=is_conda)
        for other in map(_name, _PYPI_PURL.findall(" ".join(purls))):
            if other != _name(name):
                yield Locked(other, "", None)


def _entries(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, dict)) else []


def _text(table: Any, key: str) -> str:
    value = value_at(table, key)
    return value if isinstance(value, str) else ""


def _name(entry: Any) -> str:
    """Of a table with a `name`, or of a requirement."""
    written = _NAME.match(entry if isinstance(entry, str) else _text(entry, "name"))
    return normalised(written[0] if written else "")
