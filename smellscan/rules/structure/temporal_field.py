"""Fields that only carry a value from one call to the next."""

from collections.abc import Iterator

from smellscan.analysis.class_parts import SelfUse, methods_of, self_uses
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.program.classes import subclasses
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.program.stores import project_stores
from smellscan.rules.base import ProgramRule
from smellscan.rules.structure._wording import quoted

Uses = list[tuple[Scope, SelfUse]]  # each with its method

_CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__new__"})
_CONTEXT_MANAGER = frozenset({"__enter__", "__aenter__"})
# Words of the methods that a framework, or a convention, calls before the others.
_SET_UP_WORDS = frozenset(
    {"setup", "set", "init", "initialize", "initialise", "configure", "fit", "ready", "on"}
    | {"connect", "open", "start", "startup", "bind", "attach", "reset"}
)


class TemporalField(ProgramRule):
    """A field that one method sets and another reads, with nothing to enforce their order."""

    name = "temporal-field"
    family = "structure"
    level = Level.NOTE
    preview = True

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Report each such field of a module's classes."""
        for cls in () if module.is_test else module.scope.children:
            if cls.kind != "class" or not _CONTEXT_MANAGER.isdisjoint(cls.body.bindings):
                continue
            by_name: dict[str, Uses] = {}
            for method in methods_of(cls):
                for use in self_uses(program, method):
                    by_name.setdefault(use.name, []).append((method, use))
            for name in by_name:
                yield from self._check_field(program, cls, name, by_name)

    def _check_field(
        self, program: Program, cls: Scope, name: str, by_name: dict[str, Uses]
    ) -> Iterator[Finding]:
        uses = by_name[name]
        stores = [(method, use) for method, use in uses if _gives_value(use)]
        if len({method for method, _ in stores}) != 1 or _has_class_value(cls, name):
            return
        writer, store = stores[0]
        reads = [(method, use) for method, use in uses if use.stored is None]
        readers = {method: use for method, use in reversed(reads) if method is not writer}
        if not readers or _is_set_up(writer) or any(_is_tested(use) for _, use in reads):
            return
        before = _callers(writer, by_name)
        if any(method.name in _CONSTRUCTORS for method in before):
            return
        after = _callees(program, writer)
        exposed = [
            method
            for method in reversed(readers)
            if method not in before and method.name not in after and not method.decorator_names
        ]
        if exposed and _is_only_set_here(program, cls, name):
            names = quoted((method.name for method in exposed), 3)
            yield self.finding(
                f"{names} only work{'s' * (len(exposed) == 1)} after `{writer.name}` has set "
                f"`self.{name}`",
                store.scope.head(store.id),
                evidence=[
                    Evidence(
                        f"`{one.name}` reads it unchecked", readers[one].scope.head(readers[one].id)
                    )
                    for one in exposed[:3]
                ],
                help=f"have `{writer.name}` return the value, and pass it as an argument",
                subject=name,
            )


def _gives_value(use: SelfUse) -> bool:
    if use.stored is None:
        return False
    const = use.scope.get(use.stored, v.Const)
    return const is None or const.value is not None


def _has_class_value(cls: Scope, name: str) -> bool:
    bounds = cls.each(cls.body.bindings.get(name, []), v.Bound)
    consts = (cls.get(bound.value, v.Const) for _, bound in bounds)
    return any(const is None or const.value is not None for const in consts)


def _is_set_up(method: Scope) -> bool:
    first_word = method.name.lstrip("_").partition("_")[0].lower()
    is_special = method.name.startswith("__") or bool(method.decorator_names)
    return (
        is_special or first_word in _SET_UP_WORDS or first_word.startswith(("setup", "asyncsetup"))
    )


def _is_tested(use: SelfUse) -> bool:
    """Whether a read checks that the field has a value, as a cache or lazy property does."""
    scope = use.scope
    for value in scope.values[use.id + 1 : use.id + 3]:
        if isinstance(value, v.Compare) and use.id in value.operands and "is" in value.ops[0]:
            return True
    return any(
        one.kind in (Within.TEST, Within.PASSED) and one.value == use.id
        for one in scope.body.contexts
    )


def _callers(writer: Scope, by_name: dict[str, Uses]) -> list[Scope]:
    """The writer, and the methods that lead to it."""
    found = [writer]
    for method in found:
        found += [one for one, _ in by_name.get(method.name, ()) if one not in found]
    return found


def _callees(program: Program, writer: Scope) -> set[str]:
    """The public methods that the writer itself goes on to call."""
    return {use.name for use in self_uses(program, writer) if not use.name.startswith("_")}


def _is_only_set_here(program: Program, cls: Scope, name: str) -> bool:
    """Whether the class has no relatives, and no outside code sets the field."""
    if cls.header.bases or subclasses(program, cls):
        return False
    return all(store.owner or store.scope.module.is_test for store in project_stores(program, name))
