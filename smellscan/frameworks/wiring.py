"""A name in one place that must match another: what a framework's check of it comes to."""

from msgspec import Struct

from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.facts.values import Value
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

TEMPLATE_SUFFIXES = (".html", ".htm", ".txt", ".xml", ".j2", ".jinja", ".jinja2", ".djhtml")
_RENDERING = ("django", "flask", "quart", "jinja2", "starlette", "fastapi")


class Miswiring(Struct, frozen=True, kw_only=True):
    """A look-up or a declaration that the framework will refuse."""

    message: str
    location: Location
    subject: str  # what a baseline knows it by, as "Order.totl"
    use: tuple[Scope, Value] | None = None  # the Python that fails; none in a template or `.sql`
    raises: tuple[str, ...] = ()  # built-in exceptions by name, a library's by full name
    evidence: tuple[Evidence, ...] = ()  # where the model, route or table is defined
    name: str = ""  # as it is written at `location`
    choices: tuple[str, ...] = ()  # the real names that could stand there
    help: str = ""  # for when none of them is near
    is_certain: bool = True  # else it fails on some paths only, or is wrong without failing
    is_harmless: bool = False  # the code is idle, and nothing goes wrong for it
    fails_anywhere: bool = False  # no other version, platform or package would have the name


class Doubted(Struct, frozen=True):
    """A name that was not found, in a set that may hold more than can be read."""

    reason: Reason
    location: Location


class RouteUse(Struct, frozen=True, kw_only=True):
    """A template's `{% url %}` or `url_for(...)`."""

    language: str  # "django" or "jinja"
    name: str
    location: Location  # of the name, without its quotes
    positional: int | None  # how many arguments follow it; None if that is not known
    keywords: frozenset[str] | None
    is_optional: bool = False  # `{% url ... as x %}` gives nothing, where others raise
    host: str = ""  # of django-hosts, whose URL module alone is searched


Verdict = Miswiring | Doubted


def may_have_templates(program: Program) -> bool:
    """Whether the project imports a package that renders them. Else `templates/` is not loaded."""
    return any(program.project.paths_with("import:" + package) for package in _RENDERING)
