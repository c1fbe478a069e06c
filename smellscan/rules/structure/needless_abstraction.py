"""Layers that add nothing: an interface with one implementation, a class that only forwards."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import says
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import is_protocol, subclasses
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.structure._class_parts import methods_of
from smellscan.rules.wording import named


class Spared(Reason):
    """See the rule's page."""

    EXPORTED = "exported"
    INVITES_OTHERS = "invites-others"


class NeedlessAbstractionOptions(RuleOptions, frozen=True):
    """How many methods a class must forward."""

    min_forwarded_methods: Annotated[int, Meta(ge=1)] = 3


class NeedlessAbstraction(ProgramRule):
    """Reports the layer that could be removed."""

    name = "needless-abstraction"
    family = "structure"
    level = Level.NOTE
    preview = True
    tables = (Lexicon,)
    options_type = NeedlessAbstractionOptions
    options: NeedlessAbstractionOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check each class of a module."""
        for cls in () if module.is_test or module.is_stub else module.scope.children:
            if cls.kind == "class" and (finding := self._layer(program, cls)):
                reason = _excuse(program, cls)
                yield self.exempt(reason, cls.name_location) if reason else finding

    def _layer(self, program: Program, cls: Scope) -> Finding | None:
        if heir := _only_implementation(program, cls):
            return self.finding(
                f"The abstract class {named(cls)} has one implementation and no other use",
                cls.name_location,
                evidence=[Evidence(f"{named(heir)} implements it", heir.name_location)],
                help=f"merge it into {named(heir)} until a second implementation is needed",
            )
        methods = [method for method in methods_of(cls) if method.name != "__init__"]
        if cls.header.bases or len(methods) < self.options.min_forwarded_methods:
            return None
        field = _forwards_to(methods[0])
        if (
            not field
            or any(_forwards_to(it) != field for it in methods)
            or subclasses(program, cls)
        ):
            return None
        return self.finding(
            f"{named(cls)} only forwards its {counted(len(methods), 'method')} to `{field}`",
            cls.name_location,
            help="let its callers use that object directly",
            subject=cls.qualname,
        )


def _only_implementation(program: Program, cls: Scope) -> Scope | None:
    if not any("abstractmethod" in child.decorator_names for child in cls.children):
        return None
    heirs = subclasses(program, cls)
    if len(heirs) != 1 or heirs[0].module.is_test or is_protocol(program, cls):
        return None
    reads = sum(
        isinstance(value, (v.Local, v.Outer, v.Attr)) and value.name == cls.name
        for scope in program.project.scopes_with("use:" + cls.name)
        for value in scope.values
    )
    return heirs[0] if reads <= 1 else None


def _excuse(program: Program, cls: Scope) -> Spared | None:
    """A sign that code which is not here uses or extends a class."""
    importers = program.project.paths_with("import:" + cls.name)
    is_named = bool(program.project.paths_with("text:" + cls.name))
    if is_named or any(path.endswith("__init__.py") for path in importers):
        return Spared.EXPORTED
    invites = says(cls.header.docstring, lexicon(program).design.invitation)
    return Spared.INVITES_OTHERS if invites else None


def _forwards_to(method: Scope) -> str:
    """The field, as `self.name`, to which a method hands its own arguments and no more."""
    statements = method.body.statements
    if (
        len(statements) != 1
        or statements[0].kind not in ("return", "expr")
        or method.decorator_names
    ):
        return ""
    result = statements[0].operands[0]
    awaited = method.get(result, v.Await)
    call = method.get(awaited.value if awaited else result, v.Call)
    callee = method.get(call.func, v.Attr) if call else None
    field = method.get(callee.base, v.Attr) if callee else None
    if call is None or callee is None or field is None or not method.method_of_self(field.base):
        return ""
    passed = {method.path(_argument(method, one)) for one in (*call.args, *call.keywords)}
    is_unchanged = passed == {parameter.name for parameter in method.header.parameters[1:]}
    return method.path(callee.base) if is_unchanged else ""


def _argument(method: Scope, value_id: int) -> int:
    value = method.values[value_id] if value_id != NONE else None
    return value.value if isinstance(value, (v.Keyword, v.Starred)) else value_id
