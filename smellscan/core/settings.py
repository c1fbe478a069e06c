"""The settings of one scan, after the settings file and the command line are merged."""

from typing import Any, Literal

from msgspec import Struct

FailOn = Literal["error", "warning", "note", "never"]
LevelName = Literal["error", "warning", "note"]


class Settings(Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """Each field is a key of `[tool.smellscan]`."""

    select: tuple[str, ...] = ()  # rules or families; empty means every default rule
    ignore: tuple[str, ...] = ()
    preview: bool = False
    python: str | None = None
    fail_on: FailOn = "warning"
    min_level: LevelName = "note"
    exclude: tuple[str, ...] = ()
    baseline: str | None = None
    deep: bool = False
    per_path_ignores: dict[str, tuple[str, ...]] = {}  # glob to rules or families
    rules: dict[str, dict[str, Any]] = {}  # rule name to its `level` and its options
    knowledge: dict[str, dict[str, Any]] = {}  # table name to the entries that extend it
