"""Reads a Python installation or virtual environment from its layout, without running it."""

import os
import re
import sys
from pathlib import Path

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.environment.disk import names_in, read_text

Version = tuple[int, int]

_VERSIONED_NAME = regex(r"(?:python|pypy)(3)\.(\d+)t?(?:\.exe)?$")
_WINDOWS_LIBRARY = regex(r"python(3)(\d+)t?\.dll$")
_CONDA_RECORD = regex(r"python-(3)\.(\d+)\.")
_RELEASE = regex(r"(3)\.(\d+)")
_INTERPRETERS = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_MOST_LINKS = 40


class Installation(Struct, frozen=True, kw_only=True):
    """The folders of one interpreter."""

    prefix: Path
    version: Version
    is_windows: bool
    interpreter: Path | None
    stdlib: tuple[Path, ...]
    own_sites: tuple[Path, ...] = ()  # a virtual environment's site-packages
    system_sites: tuple[Path, ...] = ()
    is_isolated: bool = False  # it sees neither the system's packages nor the user's
    extends: Path | None = None  # the environment below an overlay of `uv run --with`

    @property
    def platform(self) -> str:
        """What `sys.platform` would be."""
        if self.is_windows:
            return "win32"
        return "linux" if sys.platform == "win32" else sys.platform


def installation_in(prefix: Path) -> Installation | None:
    """The virtual environment, conda environment or installation that a folder holds."""
    if os.path.isfile(prefix / "pyvenv.cfg"):
        return _virtual_environment(prefix)
    interpreter = _interpreter_in(prefix)
    version = _version_in_name(Path(os.path.realpath(interpreter))) if interpreter else None
    return _base_installation(prefix, version, interpreter)


def installation_of(interpreter: Path) -> Installation | None:
    """The environment that an interpreter would start in."""
    path = interpreter
    for _ in range(_MOST_LINKS):
        for prefix in (path.parent.parent, path.parent):
            if os.path.isfile(prefix / "pyvenv.cfg"):
                return _virtual_environment(prefix)
        if not os.path.islink(path):
            break
        path = Path(os.path.normpath(Path(os.path.realpath(path.parent)) / os.readlink(path)))
    real = Path(os.path.realpath(path))
    if not real.name.lower().startswith(("python", "pypy")) or real.name.startswith("python2"):
        return None
    version = _version_in_name(real)
    return _base_installation(real.parent.parent, version, interpreter) or _base_installation(
        real.parent, version, interpreter
    )


def _virtual_environment(prefix: Path) -> Installation | None:
    pairs = (line.partition("=") for line in read_text(prefix / "pyvenv.cfg").splitlines())
    config = {key.strip().lower(): value.strip() for key, _, value in pairs}
    release = config.get("version_info") or config.get("version") or ""
    version = _matched_version(_RELEASE, [release]) or _matched_version(
        _VERSIONED_NAME, names_in(prefix / "lib")
    )
    base = _base_of(prefix, config, version)
    version = version or (base.version if base else None)
    if version is None:
        return None
    sites = [folder / "site-packages" for folder in _library_folders(prefix, version)]
    is_windows = not sites and "Lib" in names_in(prefix)
    is_isolated = config.get("include-system-site-packages", "").lower() != "true"
    return Installation(
        prefix=prefix,
        version=version,
        is_windows=is_windows,
        interpreter=_interpreter_in(prefix),
        stdlib=base.stdlib if base else (),
        own_sites=_existing([prefix / "Lib" / "site-packages"] if is_windows else sites),
        system_sites=base.system_sites if base and not is_isolated else (),
        is_isolated=is_isolated,
        extends=prefix / below if (below := config.get("extends-environment")) else None,
    )


def _base_of(prefix: Path, config: dict[str, str], version: Version | None) -> Installation | None:
    """The installation that a virtual environment was made from, if it is still there."""
    homes = [prefix / config["home"]] if "\0" not in config.get("home", "\0") else []
    if interpreter := _interpreter_in(prefix):
        homes.append(Path(os.path.realpath(interpreter)).parent)
    for home in homes:
        real = Path(os.path.realpath(home))
        if base := _base_installation(real.parent, version) or _base_installation(real, version):
            return base
    return None


def _base_installation(
    prefix: Path, version: Version | None, interpreter: Path | None = None
) -> Installation | None:
    if os.path.isfile(prefix / "Lib" / "os.py"):
        return _windows_installation(prefix, version, interpreter)
    names = names_in(prefix / "lib") + names_in(prefix / "lib64")
    present = {found for name in names if (found := _matched_version(_VERSIONED_NAME, [name]))}
    for candidate in [version] if version else sorted(present, reverse=True):
        folders = _library_folders(prefix, candidate)
        if stdlib := [folder for folder in folders if os.path.isfile(folder / "os.py")]:
            return Installation(
                prefix=prefix,
                version=candidate,
                is_windows=False,
                interpreter=interpreter,
                stdlib=_existing([*stdlib, *(folder / "lib-dynload" for folder in folders)]),
                system_sites=_system_sites(prefix, candidate),
            )
    return None


def _windows_installation(
    prefix: Path, version: Version | None, interpreter: Path | None
) -> Installation | None:
    version = (
        _matched_version(_WINDOWS_LIBRARY, names_in(prefix))
        or _matched_version(_CONDA_RECORD, names_in(prefix / "conda-meta"))
        or version
    )
    if version is None:
        return None
    return Installation(
        prefix=prefix,
        version=version,
        is_windows=True,
        interpreter=interpreter,
        stdlib=_existing([prefix / "Lib", prefix / "DLLs"]),
        system_sites=_existing([prefix / "Lib" / "site-packages"]),
    )


def _system_sites(prefix: Path, version: Version) -> tuple[Path, ...]:
    """Debian and Fedora keep pip's packages under `local`, apart from the distribution's own."""
    local = _library_folders(prefix / "local", version)
    own = _library_folders(prefix, version)
    debian = prefix / "lib" / "python3" / "dist-packages"
    if os.path.isdir(debian):
        return _existing([*(folder / "dist-packages" for folder in local), debian])
    # Elsewhere, a standard library under `local` is another installation's.
    local = [folder for folder in local if not os.path.isfile(folder / "os.py")]
    return _existing([folder / "site-packages" for folder in local + own])


def _library_folders(prefix: Path, version: Version) -> list[Path]:
    return [
        prefix / library / name
        for library in ("lib", "lib64")
        if library == "lib" or not os.path.islink(prefix / library)
        for name in names_in(prefix / library)
        if _matched_version(_VERSIONED_NAME, [name]) == version
    ]


def _interpreter_in(prefix: Path) -> Path | None:
    return next((prefix / name for name in _INTERPRETERS if os.path.isfile(prefix / name)), None)


def _version_in_name(interpreter: Path) -> Version | None:
    return _matched_version(_VERSIONED_NAME, [interpreter.name])


def _matched_version(pattern: re.Pattern[str], names: list[str]) -> Version | None:
    """The highest version that any of the names spells."""
    matches = (pattern.match(name) for name in names)
    return max(((int(match[1]), int(match[2])) for match in matches if match), default=None)


def _existing(folders: list[Path]) -> tuple[Path, ...]:
    return tuple(folder for folder in folders if os.path.isdir(folder))
