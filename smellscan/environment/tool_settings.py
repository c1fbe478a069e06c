"""What a project's tools go by: its folder, variables, and the user's folders and settings."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from smellscan.environment.disk import read_bytes
from smellscan.environment.manifests.documents import toml_if_sound, value_at

# Below the home folder, on Linux and on macOS.
_USER_FOLDERS = {
    "cache": (".cache", "Library/Caches"),
    "config": (".config", "Library/Application Support"),
    "data": (".local/share", "Library/Application Support"),
}


class Place:
    """A folder that may hold a project. `default_python` gives the `3.N` that is on `PATH`."""

    def __init__(
        self, folder: Path, environ: Mapping[str, str], default_python: Callable[[], str]
    ) -> None:
        self.folder = folder
        self.environ = environ
        self.default_python = default_python
        self.is_windows, self.is_macos = sys.platform == "win32", sys.platform == "darwin"
        self._home = environ.get("USERPROFILE" if self.is_windows else "HOME", "")

    @cached_property
    def real(self) -> Path:
        """The folder without symbolic links, which is how tools name an environment after it."""
        return Path(os.path.realpath(self.folder))

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        """Its `pyproject.toml`."""
        return settings_in(self.folder / "pyproject.toml")

    def has(self, *names: str) -> bool:
        """Whether any of some files is here."""
        return any(os.path.exists(self.folder / name) for name in names)

    def is_at(self, folder: Path) -> bool:
        """Whether a path leads here."""
        return os.path.isdir(folder) and Path(os.path.realpath(folder)) == self.real

    def path(self, setting: str) -> Path:
        """A path in a setting, which may start with `~`, hold variables, or be relative."""
        text = re.sub(
            r"^~(?=$|[/\\])|\$\{?(\w+)\}?|%(\w+)%",
            lambda match: (
                self.environ.get(name, match[0]) if (name := match[1] or match[2]) else self._home
            ),
            setting,
        )
        return Path(os.path.normpath(self.folder / text))

    def user_folders(
        self,
        kind: Literal["cache", "config", "data"],
        name: str,
        windows_name: str,
        variable: str = "",
        *,
        roaming: bool = False,
    ) -> list[Path]:
        """Where a tool keeps the user's files. On macOS, only some releases heed `XDG_*`."""
        if moved := self.environ.get(variable):
            return [self.path(moved)]
        if self.is_windows:
            base = self.environ.get("APPDATA" if roaming else "LOCALAPPDATA")
            return [Path(base, windows_name)] if base else []
        bases = [self.environ.get(f"XDG_{kind.upper()}_HOME")]
        if self._home and (self.is_macos or not bases[0]):
            bases.append(os.path.join(self._home, _USER_FOLDERS[kind][self.is_macos]))
        return [Path(base, name) for base in bases if base]


def settings_in(file: Path) -> dict[str, Any]:
    """A TOML file, or nothing if it is missing or damaged."""
    return toml_if_sound(read_bytes(file))


def text_at(document: object, *keys: str) -> str:
    """The string under some keys, or an empty one."""
    value = value_at(document, *keys)
    return value if isinstance(value, str) else ""


def is_on(setting: str) -> bool:
    """A switch, as a variable spells it."""
    return setting.lower() in ("1", "true", "yes", "on")
