"""What a name that a model or a table lacks comes to."""

from collections.abc import Iterator

from smellscan.absence.doubts import Doubt
from smellscan.absence.judging import Outcome, judge
from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.sqlalchemy.mapping import attributes
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import ClassValue, Type

INVALID_REQUEST = "sqlalchemy.exc.InvalidRequestError"


class Spared(Reason):
    """Why a name that SQLAlchemy's models do not show is not reported."""

    OPEN_MAPPING = "open-mapping"
    TRANSIENT = "transient-attribute"


def check_attribute(
    program: Program, models: Type, name: str, place: tuple[Scope, Id], location: Location, why: str
) -> Iterator[Verdict]:
    """A fault if none of some classes has an attribute. `why` says what asks for it."""
    scope, value_id = place
    verdict = judge(program, scope.module, models, name)
    classes = [atom.cls for atom in models if type(atom) is ClassValue]
    if type(verdict) is Doubt:
        yield Doubted(Spared.OPEN_MAPPING, location)
    elif verdict is Outcome.ABSENT:
        owners = " or ".join(f"`{cls.name}`" for cls in classes)
        yield Miswiring(
            message=f"{why} names `{name}`, which is no attribute of {owners}",
            location=location,
            subject=f"{classes[0].name}.{name}",
            use=(scope, scope.values[value_id]),
            raises=(INVALID_REQUEST, "AttributeError"),
            evidence=tuple(map(defined_here, classes)),
            name=name,
            choices=tuple(choice for cls in classes for choice in attributes(program, cls)),
            help="use an attribute that the model maps, or add it",
        )


def defined_here(cls: Scope) -> Evidence:
    """Points at a model."""
    return Evidence(f"`{cls.name}` is defined here", cls.name_location)


def name_location(scope: Scope, value_id: Id, name: str, start: int = 0) -> Location:
    """Where a keyword or a string spells a name, from some offset on; else the value's start."""
    value = scope.values[value_id]
    at = scope.source(value).find(name, start) if type(value) in (v.Const, v.Keyword) else -1
    if at < 0 or "\n" in scope.source(value)[:at]:
        return scope.head(value)
    col = value.col + at + 1
    return Location(scope.module.path, value.line, col, value.line, col + len(name))
