"""What reports and editors know about a rule."""

from msgspec import Struct

from smellscan.core.finding import Level


class RuleInfo(Struct, frozen=True, kw_only=True):
    """A rule's declaration together with its page."""

    name: str
    family: str
    level: Level
    level_when_added: Level | None = None
    preview: bool = False
    reports_generated: bool = False
    tags: tuple[str, ...] = ()
    security_severity: float | None = None
    summary: str = ""  # the page's first paragraph
    page: str = ""  # Markdown
