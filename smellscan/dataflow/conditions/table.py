"""The shape of the table of library facts that conditions rest on."""

from typing import ClassVar

from smellscan.core.knowledge import Regex, Table


class ConditionsTable(Table, frozen=True):
    """See `rules/knowledge/conditions.toml`."""

    table_name: ClassVar[str] = "conditions"

    environment: frozenset[str]
    library_versions: Regex
    probes: frozenset[str]
    awaitable_probes: frozenset[str]
    exits: frozenset[str]
    parsers: frozenset[str]
    skips: frozenset[str]
    library_skips: Regex
