"""Reads the settings file, and lays the caller's own choices over it."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import tomli

from smellscan.core.errors import UsageError, did_you_mean
from smellscan.core.settings import Settings
from smellscan.engine.sources.listing import read_file

Read = Callable[[Path], bytes | None]

SETTINGS_FILES = ("smellscan.toml", "pyproject.toml")  # the first that exists is read
_ADDITIVE = ("ignore", "exclude")
_PATHS = ("python", "baseline")


def load_settings(
    root: Path,
    config: Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    read: Read | None = None,
) -> Settings:
    """The project's settings. `overrides` are by field name, with paths from the current folder.

    `read` gives another version of a file than the disk's.
    """
    path, table = None, {}
    for candidate in [config] if config else [root / name for name in SETTINGS_FILES]:
        if read:
            data = read(candidate)
        else:
            data = _on_disk(candidate) if config or os.path.isfile(candidate) else None
        if data is not None:
            path, table = candidate, _settings_table(candidate, data)
            break
    settings = convert_table(table, Settings, f"{path}")
    for name in _PATHS:
        if path and (value := getattr(settings, name)):
            settings = msgspec.structs.replace(settings, **{name: _anchored(value, path.parent)})
    return _overridden(settings, overrides or {})


def convert_table(table: Mapping[str, Any], shape: type[Any], where: str) -> Any:
    """A TOML table as a struct, or a UsageError that starts with `where`."""
    known = shape.__struct_encode_fields__
    for key in table:
        if key not in known:
            raise UsageError(f"{where}: unknown setting {key!r}{did_you_mean(key, known)}")
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        place = f"setting {place.rstrip('`')!r}: " if place else ""
        problem = problem.replace("`object`", "`table`").replace(" | null", "")
        problem = problem.replace("Invalid enum value", "Unknown value")
        if "'fail-on'" in place:
            problem += "; use error, warning, note or never"
        elif "'min-level'" in place:
            problem += "; use error, warning or note"
        raise UsageError(f"{where}: {place}{problem[0].lower()}{problem[1:]}") from None


def decode_text(data: bytes) -> str:
    """Text as editors save it: UTF-8 or marked UTF-16, with any line ends."""
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return re.sub(r"\r\n?", "\n", data.decode("utf-16" if is_wide else "utf-8-sig"))


def _on_disk(path: Path) -> bytes:
    try:
        return read_file(path)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None


def _settings_table(path: Path, data: bytes) -> dict[str, Any]:
    try:
        document = tomli.loads(decode_text(data))
    except UnicodeError:
        raise UsageError(f"{path}: not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    if path.name != "pyproject.toml" and "tool" not in document:
        return document
    tools = document.get("tool", {})
    table = tools.get("smellscan", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"{path}: tool.smellscan must be a table")
    return table


def _anchored(value: str, folder: Path) -> str:
    """An absolute path. A bare name that is no file here may be a command, so it stays."""
    path = os.path.join(folder, os.path.expanduser(value))
    is_command = re.fullmatch(r"(python|pypy)[\w.]*", value) and not os.path.lexists(path)
    return value if is_command else os.path.abspath(path)


def _overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    table = msgspec.to_builtins(settings)
    for name, value in overrides.items():
        if value is None:
            continue
        if name in _PATHS:
            value = _anchored(os.fspath(value), Path())
        elif name in _ADDITIVE and isinstance(value, (list, tuple)):
            value = (*getattr(settings, name), *value)
        table[name.replace("_", "-")] = value
    overridden: Settings = convert_table(table, Settings, "options")
    return overridden
