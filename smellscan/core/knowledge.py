"""Knowledge tables: facts about libraries, kept as TOML and extended by the user's settings."""

import tomllib
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import msgspec

from smellscan.core.errors import UsageError
from smellscan.core.rulebook import rulebook_folder


class Entry(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """The shape of one entry in a table."""


class Table(Entry, frozen=True):
    """The shape of `rules/knowledge/NAME.toml`, and of `[tool.smellscan.knowledge.NAME]`."""

    table_name: ClassVar[str]


TableT = TypeVar("TableT", bound=Table)


class Knowledge:
    """Loads each table once, on first use."""

    def __init__(self, extensions: Mapping[str, Mapping[str, Any]]) -> None:
        self._extensions = extensions
        self._tables: dict[type[Table], Any] = {}

    def load(self, shape: type[TableT]) -> TableT:
        """The built-in table with the user's entries added."""
        if shape not in self._tables:
            name = shape.table_name
            text = (rulebook_folder() / "knowledge" / f"{name}.toml").read_text(encoding="utf-8")
            entries = _merged(tomllib.loads(text), self._extensions.get(name, {}))
            try:
                self._tables[shape] = msgspec.convert(entries, shape)
            except msgspec.ValidationError as error:
                raise UsageError(f"setting knowledge.{name}: {error}") from None
        table: TableT = self._tables[shape]
        return table


def _merged(builtin: Any, extension: Any) -> Any:
    """Tables merge by key and lists grow; anything else is replaced."""
    if isinstance(builtin, dict) and isinstance(extension, Mapping):
        return builtin | {key: _merged(builtin.get(key), item) for key, item in extension.items()}
    if isinstance(builtin, list) and isinstance(extension, list):
        return builtin + extension
    return extension
