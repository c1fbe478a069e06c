"""Knowledge tables: facts about libraries, kept as TOML and extended by the user's settings."""

import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

import msgspec
import tomli

from smellscan.core.errors import UsageError
from smellscan.core.rulebook import rulebook_folder


class Regex(str):
    """A regular expression in a table. A wrong one is refused as the settings are read."""


NO_REGEX = Regex()


class Entry(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """The shape of one entry in a table."""


class Table(Entry, frozen=True):
    """The shape of `rules/knowledge/NAME.toml`, and of `[tool.smellscan.knowledge.NAME]`."""

    table_name: ClassVar[str]


TableT = TypeVar("TableT", bound=Table)


class Knowledge:
    """Loads each table once, on first use."""

    def __init__(
        self,
        extensions: Mapping[str, Mapping[str, Any]],
        parse: Callable[[str], dict[str, Any]] = tomli.loads,
    ) -> None:
        self._parse = parse
        self._extensions = extensions
        self._tables: dict[type[Table], Any] = {}

    def load(self, shape: type[TableT]) -> TableT:
        """The built-in table with the user's entries added."""
        if shape not in self._tables:
            name = shape.table_name
            text = (rulebook_folder() / "knowledge" / f"{name}.toml").read_text(encoding="utf-8")
            builtin, extension = self._parse(text), self._extensions.get(name, {})
            entries = _merged(builtin, extension)
            # Compiling every pattern is slow, so only an extended table is checked.
            to_regex = _checked_regex if extension else lambda _, text: Regex(text)
            try:
                self._tables[shape] = msgspec.convert(entries, shape, dec_hook=to_regex)
            except msgspec.ValidationError as error:
                raise UsageError(
                    f"setting knowledge.{name}: {_renumbered(error, builtin)}"
                ) from None
        table: TableT = self._tables[shape]
        return table


def _checked_regex(_: type, text: Any) -> Regex:
    try:
        return Regex(re.compile(text).pattern)
    except (re.error, TypeError) as error:
        raise ValueError(f"Invalid regular expression: {error}") from None


def _renumbered(error: msgspec.ValidationError, builtin: Mapping[str, Any]) -> str:
    """The message, with a list's entries counted from the user's first."""
    return re.sub(
        r"`\$\.([\w-]+)\[(\d+)",
        lambda place: f"`$.{place[1]}[{int(place[2]) - len(builtin.get(place[1], ()))}",
        str(error),
    )


def _merged(builtin: Any, extension: Any) -> Any:
    """Tables merge by key and lists grow; anything else is replaced."""
    if isinstance(builtin, dict) and isinstance(extension, Mapping):
        return builtin | {key: _merged(builtin.get(key), item) for key, item in extension.items()}
    if isinstance(builtin, list) and isinstance(extension, list):
        return builtin + extension
    return extension
