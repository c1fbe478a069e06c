"""A class that cannot be made, or an abstract one that is instantiated."""

from collections.abc import Iterator

from smellscan.absence.abstract import is_abstract_method
from smellscan.absence.excuses import excuse_for
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.program.names.resolution import defined_scopes, reference_symbols, without_aliases
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    ancestor_names,
    classes_at,
    is_protocol,
    known_ancestors,
    metaclass,
)
from smellscan.program.types.inference import typed_calls
from smellscan.program.types.model import ClassValue, Type
from smellscan.rules.api._calls.binding import NO_LEEWAY
from smellscan.rules.api._calls.class_hooks import is_rewritten, metaclass_call
from smellscan.rules.api._calls.excuses import CallExcuse, call_excuse
from smellscan.rules.api._class_faults import class_faults, is_as_written
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence
from smellscan.rules.wording import listed

_KEEPING_MARK = ("abstractmethod", "property", "classmethod", "staticmethod")
_INERT_STUBS = ("builtins.object", "abc.ABC")  # a compiled `__new__` may skip the check
_RECORD_OF_ABSTRACT = "__abstractmethods__"


class BrokenClass(ProgramRule):
    name = "broken-class"
    family = "api"
    level = Level.ERROR

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        if scope.kind == "class":
            yield from self._check_class(program, scope)
        for _, call, callee in typed_calls(program, scope):
            if len(callee) == 1 and type(callee[0]) is ClassValue and callee[0].exact:
                yield from self._check_call(program, scope, call, callee, callee[0].cls)

    def _check_class(self, program: Program, cls: Scope) -> Iterator[Finding | Exemption]:
        fault = next(class_faults(program, cls), None)
        if fault is None:
            return
        statement = cls.outer.values[cls.header.value]
        if reason := excuse_for(program, cls.outer, statement, "TypeError", "ValueError"):
            yield self.exempt(reason, fault.location)
        else:
            yield self.finding(
                f"the class `{cls.name}` cannot be made: {fault.cause}",
                fault.location,
                evidence=handler_evidence(program, cls.outer, statement),
                help=fault.help,
                subject=cls.qualname,
            )

    def _check_call(
        self, program: Program, scope: Scope, call: v.Call, callee: Type, cls: Scope
    ) -> Iterator[Finding | Exemption]:
        missing = _left_abstract(program, cls) if cls.module.in_project else ()
        named = (
            without_aliases(program, reference_symbols(program, scope, call.func))
            if missing
            else ()
        )
        if len(named) != 1 or defined_scopes(named) != [cls]:
            return  # a parameter or an attribute may be given a subclass
        reason = call_excuse(program, scope, call, callee, "TypeError")
        if any(_RECORD_OF_ABSTRACT in line for line in scope.module.lines) or (
            program.project.paths_with("store:" + _RECORD_OF_ABSTRACT)
        ):
            reason = CallExcuse.REPLACED
        if reason:
            yield self.exempt(reason, scope.head(call))
            return
        names = listed(method.name for method in missing)
        declared = Evidence(f"`{missing[0].name}` is abstract here", missing[0].name_location)
        yield self.finding(
            f"`{cls.name}` cannot be instantiated: it does not implement {names}",
            scope.head(call),
            evidence=[declared] * missing[0].module.in_project
            + handler_evidence(program, scope, call),
            help=f"implement {names} in `{cls.name}`, or make a subclass that does",
            subject=cls.qualname,
        )


@query(on_cycle=())
def _left_abstract(program: Program, cls: Scope) -> tuple[Scope, ...]:
    """The abstract methods that keep `object.__new__` from making an instance."""
    order = known_ancestors(program, cls)
    bound: set[str] = set()
    missing = []
    for base in order:
        if base.module.is_stub and base.full_name not in _INERT_STUBS:
            return ()
        missing += [
            method
            for method in base.children
            if "abstractmethod" in method.decorator_names and method.name not in bound
            if _stays_abstract(program, method)
        ]
        bound.update(() if base.module.is_stub else base.body.bindings)
    if any(base.header.decorators for base in order if not base.module.is_stub):
        missing = [method for method in missing if not method.name.startswith("__")]
    if not missing or "__new__" in bound or not is_as_written(program, cls):
        return ()
    meta = metaclass(program, cls)
    if meta and (not isinstance(meta, Scope) or meta.module.in_project):
        return ()
    is_plain = metaclass_call(program, cls) == NO_LEEWAY
    return tuple(it for it in missing if is_plain and not is_rewritten(program, order, it.name))


def _stays_abstract(program: Program, method: Scope) -> bool:
    """Only `ABCMeta` takes note of the mark, and only in the body of a class that it makes."""
    cls = method.outer
    return (
        len(cls.body.bindings[method.name]) == 1
        and not cls.values[method.header.value].context
        and all(name in _KEEPING_MARK for name in method.decorator_names)
        and is_abstract_method(program, method)
        and any(_is_made_by_abc(program, base) for base in known_ancestors(program, cls))
    )


def _is_made_by_abc(program: Program, cls: Scope) -> bool:
    return is_protocol(program, cls) or any(
        isinstance(meta, Scope) and "abc.ABCMeta" in ancestor_names(program, meta)
        for _, keyword in cls.outer.each(cls.header.keywords, v.Keyword)
        if keyword.name == "metaclass"
        for meta in classes_at(program, cls.outer, keyword.value)
    )
