"""Which modules the standard library has, by version and platform."""

import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from smellscan.environment.disk import read_text
from smellscan.environment.installations import Version


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WINDOWS_ONLY = _names("_msi _overlapped _winapi _wmi msilib msvcrt nt winreg winsound")
_POSIX_ONLY = _names(
    "_crypt _curses _curses_panel _dbm _gdbm _posixshmem _posixsubprocess _scproxy fcntl grp nis"
    " ossaudiodev posix pwd readline resource spwd syslog termios"
)
# Often linked into the interpreter, and so on no path, yet without a stub.
_BUILT_IN = _names(
    "_abc _collections _datetime _elementtree _functools _hmac _md5 _opcode _sha1 _sha2 _sha256"
    " _sha3 _sha512 _signal _sre _statistics _string _suggestions _symtable _sysconfig _tokenize"
    " _types _typing _uuid _zoneinfo xxsubtype"
)
# Built-in modules that typeshed no longer lists, with their last version.
_RETIRED = {"parser": (3, 9)}
_STUB_ONLY = "_typeshed"


@cache
def typeshed_folder() -> Path:
    """The stubs that typeshed-client ships. Importing that package would cost more than this."""
    spec = find_spec("typeshed_client")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("smellscan needs the typeshed-client package")
    return Path(spec.origin).parent / "typeshed"


def has_module(name: str, version: Version, platform: str) -> bool:
    """Whether typeshed's entry for a dotted name, or its nearest parent, covers an interpreter."""
    foreign = _POSIX_ONLY if platform == "win32" else _WINDOWS_ONLY
    if name.partition(".")[0] in foreign:
        return False
    while name and name not in _lifetimes():
        name = name.rpartition(".")[0]
    return bool(name) and _is_alive(name, version)


def is_built_in_without_stub(name: str, version: Version) -> bool:
    """Whether an interpreter may have a top-level module for which there is no file at all."""
    if name in _RETIRED:
        return version <= _RETIRED[name]
    return name not in _lifetimes() and (name in _BUILT_IN or name.startswith("_frozen_importlib"))


def exists_at_run_time(name: str) -> bool:
    """False for the helper package that only stubs and type checkers import."""
    return name.partition(".")[0] != _STUB_ONLY


def is_in_some_build(name: str, version: Version) -> bool:
    """Whether any platform or build of a version has a top-level module."""
    if name in _lifetimes():
        return _is_alive(name, version)
    return name in _WINDOWS_ONLY | _POSIX_ONLY | sys.stdlib_module_names or name == "test"


def lifetime(name: str) -> tuple[Version, Version | None] | None:
    """The first and last versions that have a module, if typeshed lists it."""
    return _lifetimes().get(name)


def _is_alive(name: str, version: Version) -> bool:
    first, last = _lifetimes()[name]
    return first <= version and (last is None or version <= last)


@cache
def _lifetimes() -> dict[str, tuple[Version, Version | None]]:
    lifetimes = {}
    for line in read_text(typeshed_folder() / "VERSIONS").splitlines():
        name, colon, span = line.partition("#")[0].partition(":")
        if colon:
            first, _, last = span.partition(";")[0].strip().partition("-")
            lifetimes[name.strip()] = _version(first), _version(last) if last else None
    return lifetimes


def _version(text: str) -> Version:
    major, minor = text.split(".")
    return int(major), int(minor)
