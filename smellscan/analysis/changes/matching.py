"""Pairs the functions of two versions, through moves and renames."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.scope import Scope

_ALIKE = 0.6
_MAX_COMPARISONS = 250_000


@dataclass(frozen=True)
class Pairing:
    """The functions of the files that changed."""

    pairs: list[tuple[Scope, Scope]]  # before and after
    removed: list[Scope]
    added: list[Scope]

    def edited(self) -> list[tuple[Scope, Scope]]:
        """The pairs whose text differs."""
        return [(old, new) for old, new in self.pairs if text_of(old) != text_of(new)]


def pair_functions(before: Program, after: Program, paths: Sequence[str]) -> Pairing:
    """By place, then by name alone, then by likeness of body."""
    old, new = _functions(before, paths), _functions(after, paths)
    pairs: list[tuple[Scope, Scope]] = []
    keys: list[Callable[[Scope], Hashable]] = [
        lambda one: (one.module.path, one.qualname, "setter" in one.decorator_names),
        lambda one: one.qualname,
        lambda one: (one.module.path, one.name),
    ]
    for position, key in enumerate(keys):
        matched = _by_key(old, new, key)
        # A shared name in another place may be chance.
        pairs += [pair for pair in matched if not position or likeness(*map(features, pair)) > 0.3]
        old, new = _unpaired(old, new, pairs)
    pairs += _by_likeness(old, new)
    return Pairing(pairs, *_unpaired(old, new, pairs))


def features(function: Scope) -> frozenset[Hashable]:
    """The outside names, attributes and constants that a function uses, its decorators included."""
    header, outer = function.header, function.outer
    first = outer.body.statements[outer.statement_of(header.value)].first_value
    values = [
        *outer.values[first : header.value],
        *(one for inner in function.walk() for one in inner.values),
    ]
    return frozenset(
        value.value if isinstance(value, v.Const) else value.name
        for value in values
        if isinstance(value, (v.Const, v.Outer, v.Attr))
    )


def likeness(first: frozenset[Hashable], second: frozenset[Hashable]) -> float:
    """The share of their features that two functions have in common."""
    return len(first & second) / len(first | second) if first or second else 1.0


def text_of(function: Scope) -> str:
    """A function's source with its decorators, white space aside."""
    header = function.header
    first = min([header.line, *(function.outer.values[one].line for one in header.decorators)])
    return "".join("".join(function.module.lines[first - 1 : header.end_line]).split())


def _functions(program: Program, paths: Sequence[str]) -> list[Scope]:
    modules = filter(None, (program.project.module(one) for one in paths if one.endswith(".py")))
    return [
        scope
        for module in modules
        for scope in module.scopes
        if scope.kind == "function" and "overload" not in scope.decorator_names
    ]


def _by_key(
    old: list[Scope], new: list[Scope], key: Callable[[Scope], Hashable]
) -> Iterable[tuple[Scope, Scope]]:
    groups: dict[Hashable, tuple[list[Scope], list[Scope]]] = defaultdict(lambda: ([], []))
    for side, scopes in enumerate((old, new)):
        for scope in scopes:
            groups[key(scope)][side].append(scope)
    for olds, news in groups.values():
        if len(olds) == len(news):
            yield from zip(olds, news, strict=True)


def _by_likeness(old: list[Scope], new: list[Scope]) -> Iterable[tuple[Scope, Scope]]:
    old = old[: _MAX_COMPARISONS // max(len(new), 1)]
    old_features, new_features = ([features(one) for one in side] for side in (old, new))
    scores = sorted(
        (-score, first, second)
        for first, before in enumerate(old_features)
        for second, after in enumerate(new_features)
        if len(before) > 1 and (score := likeness(before, after)) >= _ALIKE
    )
    taken: set[Scope] = set()
    for _, first, second in scores:
        if taken.isdisjoint((old[first], new[second])):
            taken.update((old[first], new[second]))
            yield old[first], new[second]


def _unpaired(
    old: list[Scope], new: list[Scope], pairs: list[tuple[Scope, Scope]]
) -> tuple[list[Scope], list[Scope]]:
    paired = {scope for pair in pairs for scope in pair}
    return [one for one in old if one not in paired], [one for one in new if one not in paired]
