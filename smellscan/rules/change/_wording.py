"""The words by which the change rules read names and conditions."""

from typing import ClassVar

from smellscan.conventions.words import Phrases
from smellscan.core.knowledge import Table


class Wording(Table, frozen=True):
    """See `rules/knowledge/change-wording.toml`."""

    table_name: ClassVar[str] = "change-wording"

    need: Phrases
    deprecation: Phrases
    validating: Phrases
    library_validator: Phrases
    field_validator: Phrases
    constraints: Phrases
    privilege: Phrases
    any_user: Phrases
    failure: Phrases
    clean_up: Phrases
    conversion: Phrases
    absence: Phrases
