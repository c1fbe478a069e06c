"""Where pytest is told to look for tests, and how to import them."""

import configparser
from collections.abc import Callable
from posixpath import join, normpath
from typing import NamedTuple

from smellscan.environment.manifests.documents import DamagedError, parse_toml, value_at
from smellscan.environment.manifests.model import decoded

# In the order that pytest tries them.
_SECTIONS = (
    ("pytest.toml", "pytest"),
    ("pytest.ini", "pytest"),
    (".pytest.ini", "pytest"),
    ("pyproject.toml", "tool.pytest.ini_options"),
    ("pyproject.toml", "tool.pytest"),
    ("tox.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
)


class PytestSettings(NamedTuple):
    """Each is empty where it is not set. The first two hold glob patterns."""

    testpaths: tuple[str, ...] = ()  # from the repository's root
    python_files: tuple[str, ...] = ()
    pythonpath: tuple[str, ...] = ()  # from the repository's root
    addopts: tuple[str, ...] = ()

    def puts_on_path(self, folder: str) -> bool:
        """Whether a folder of tests that is no package gets onto `sys.path`."""
        options = " ".join(self.addopts).replace("=", " ")
        return "--import-mode importlib" not in options or folder in self.pythonpath


def read_pytest_settings(folder: str, read: Callable[[str], bytes | None]) -> PytestSettings | None:
    """The settings in a folder's files, if it has any."""
    for file, name in _SECTIONS:
        text = decoded(read(join(folder, file)) or b"")
        read_section = _toml_section if file.endswith(".toml") else _ini_section
        section = read_section(text, name) if "pytest" in text else None
        if isinstance(section, dict):
            testpaths, pythonpath = (
                tuple(normpath(join(folder, path)) for path in _items(section.get(key)))
                for key in ("testpaths", "pythonpath")
            )
            files, options = _items(section.get("python_files")), _items(section.get("addopts"))
            return PytestSettings(testpaths, files, pythonpath, options)
    return None


def _toml_section(text: str, name: str) -> object:
    try:
        return value_at(parse_toml(text), *name.split("."))
    except DamagedError:
        return None


def _ini_section(text: str, name: str) -> object:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return None
    return dict(parser[name]) if name in parser else None


def _items(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(value.split())
    return tuple(map(str, value)) if isinstance(value, list) else ()
