"""Which assignments each read of a local may get its value from, and where locals are live."""

from collections.abc import Iterable, Iterator
from functools import reduce
from keyword import iskeyword
from operator import or_
from typing import NamedTuple

from smellscan.facts import values as v
from smellscan.facts.blocks import SWALLOWING
from smellscan.facts.simple_statements import EXITS
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

Names = int  # a set of one function's locals, with a bit for each
ALL: Names = -1
NEXT = "next"  # the way out of a statement that is no jump

_FAILURE = "raise"
_JUMPS = ("return", "break", "continue")
_BINDING_HEADS = frozenset({"for", "with", "except", "case"})
_READING_THE_FRAME = {
    "locals": 0,
    "dir": 0,
    "vars": 0,
    "eval": 1,
    "exec": 1,
}  # with so many arguments


def local_flows(scope: Scope) -> Iterator[tuple[str, Id, Id]]:
    """Each local's name, a Param or Bound of it, and a read that this may reach."""
    known: dict[Id, list[Id]] = {}
    for read, value in scope.every(v.Local):
        if value.value not in known:
            reaching = scope.reaching(value.value)
            known[value.value] = [one for one in reaching if not scope.get(one, v.Opaque)]
        for assignment in known[value.value]:
            yield value.name, assignment, read


class Summary(NamedTuple):
    """What some statements do with the locals."""

    exposed: Names  # may be read before they assign it
    assigned: Names
    deleted: Names
    ends: dict[str, Names]  # each way out but an exception, with what is then surely assigned

    def then(self, later: "Summary") -> "Summary":
        """These statements, followed by others."""
        if self is NOTHING:
            return later
        ends = self.ends.copy()
        sure = ends.pop(NEXT, self.assigned)
        for way, names in later.ends.items() if NEXT in self.ends else ():
            ends[way] = ends.get(way, ALL) & (sure & ~later.deleted | names)
        exposed = self.exposed | later.exposed & ~sure
        return Summary(exposed, self.assigned | later.assigned, self.deleted | later.deleted, ends)

    def otherwise(self, other: "Summary") -> "Summary":
        """Either these statements or others."""
        ends = self.ends | {way: self.ends.get(way, ALL) & it for way, it in other.ends.items()}
        assigned, deleted = self.assigned | other.assigned, self.deleted | other.deleted
        return Summary(self.exposed | other.exposed, assigned, deleted, ends)

    def live_before(self, live: dict[str, Names]) -> Names:
        """What is live at their start, given what is at each way out."""
        return reduce(or_, (live.get(way, 0) & ~it for way, it in self.ends.items()), self.exposed)


NOTHING = Summary(0, 0, 0, {NEXT: 0})


class Point(NamedTuple):
    """The locals around one statement."""

    bound: Names  # surely assigned before it
    live: Names  # may be read after it
    live_on_failure: Names  # may be read if it raises


class Liveness:
    """Live variables and definite assignment, for each statement of a function.

    A closure counts as reading its free variables where it is defined.
    """

    def __init__(self, function: Scope) -> None:
        self._function, self._statements = function, function.body.statements
        self._bits = {name: 1 << at for at, name in enumerate(function.body.bindings)}
        self._owned = {at for ids in function.body.bindings.values() for at in ids}
        self.blocks: dict[tuple[int, str], list[int]] = {}  # by parent and name
        for number, statement in enumerate(self._statements):
            self.blocks.setdefault((statement.parent, statement.block), []).append(number)
        count = len(self._statements)
        self.captured = [0] * count  # by the closures in each statement's own expressions
        self.shared: Names = 0  # what closures assign
        self.heads = [self._head(number) for number in range(count)]  # without nested statements
        self.summaries = [NOTHING] * count
        for number in reversed(range(count)):
            self.summaries[number] = self._summary(number)
        self.points: dict[int, Point] = {}  # none for a statement that never runs
        self._lives: dict[int, dict[str, Names]] = {}
        self._enter(NONE, "body", self.mask(it.name for it in function.header.parameters), {})
        for number, statement in enumerate(self._statements):
            if number in self.points and statement.end > number + 1:
                self._descend(number)

    def mask(self, names: Iterable[str]) -> Names:
        """Those of some names that are locals."""
        return reduce(or_, (self._bits.get(name, 0) for name in names), 0)

    def names(self, mask: Names) -> tuple[str, ...]:
        """Parameters first, then in the order of their first assignments."""
        return tuple(name for name, bit in self._bits.items() if bit & mask)

    def _head(self, number: int) -> Summary:
        function, statement = self._function, self._statements[number]
        following = self._statements[number + 1 : number + 2]
        start, values = statement.first_value, function.values
        read = assigned = sure = 0
        for at in range(start, following[0].first_value if following else len(values)):
            value = values[at]
            if type(value) is v.Local:
                if value.value < start or not all(
                    start <= source < at for source in self._sources(value)
                ):
                    read |= self._bits.get(value.name, 0)
            elif type(value) is v.Outer:  # an annotation may name a local
                read |= self._bits.get(value.name, 0)
            elif type(value) is v.Bound and at in self._owned and value.value != NONE:
                assigned |= self._bits[value.name]
                if value.context == statement.context or statement.kind in _BINDING_HEADS:
                    sure |= self._bits[value.name]
            elif type(value) is v.Call:
                read |= self._read_unnamed(at, value)
            elif type(value) is v.Defined:
                free, written = _free_variables(function.children[value.index])
                self.captured[number] |= self.mask(free)
                self.shared |= self.mask(written)
        first = statement.operands[0] if statement.operands else NONE
        if (lazy := function.get(first, v.Comprehension)) and lazy.kind == "generator":
            self.captured[number] |= read
        read |= self.captured[number] & ~(sure if statement.kind in ("def", "class") else 0)
        way = statement.kind if statement.kind in _JUMPS else NEXT
        call = function.get(first, v.Call) if statement.kind == "expr" else None
        fails = statement.kind == "raise" or (call and function.path(call.func) in EXITS)
        deleted = self.mask(map(function.path, statement.operands)) * (statement.kind == "del")
        return Summary(read, assigned, deleted, {} if fails else {way: sure})

    def _sources(self, read: v.Local) -> list[Id]:
        """`Scope.reaching`, with NONE for a parameter or for no assignment."""
        function = self._function
        return [at if function.get(at, v.Bound) else NONE for at in function.reaching(read.value)]

    def _read_unnamed(self, at: Id, call: v.Call) -> Names:
        """What `super()` and `locals()` read."""
        function = self._function
        name = function.last_name(at) if function.get(call.func, v.Outer) else ""
        if name == "super" and not call.args:
            return self.mask(it.name for it in function.header.parameters[:1])
        if _READING_THE_FRAME.get(name) != len(call.args):
            return 0
        for _, test in function.each(range(len(function.values))[at : at + 2], v.Compare):
            if test.ops in (["in"], ["not in"]) and (
                key := function.get(test.operands[0], v.Const)
            ):
                return self.mask([key.value])
        return self.mask(self._bits)

    def _block(self, parent: int, name: str) -> Summary:
        numbers = self.blocks.get((parent, name), ())
        return reduce(Summary.then, (self.summaries[number] for number in numbers), NOTHING)

    def _clauses(self, parent: int) -> list[Summary]:
        return [self.summaries[number] for number in self.blocks.get((parent, "clauses"), ())]

    def _into_body(self, number: int) -> Summary:
        """The head, where its body runs: then every operand of an `and` has been evaluated."""
        head, operands = self.heads[number], self._statements[number].operands
        test = self._function.get(operands[0], v.Logical) if operands else None
        return head._replace(ends={NEXT: head.assigned}) if test and test.op == "and" else head

    def _summary(self, number: int) -> Summary:
        statement, head = self._statements[number], self.heads[number]
        if statement.end == number + 1:
            return head
        body = self._into_body(number).then(self._block(number, "body"))
        other = self._block(number, "else")
        if statement.kind == "if":
            return body.otherwise(head.then(other))
        if statement.kind in ("for", "while"):
            ends = {NEXT: body.ends["break"]} if "break" in body.ends else {}
            passes = body._replace(ends=ends | ({"return": 0} if "return" in body.ends else {}))
            fixed = self._function.get(statement.operands[0], v.Const)
            is_endless = fixed is not None and fixed.value
            return passes if is_endless else passes.otherwise(_cut_short(body).then(other))
        if statement.kind == "try":
            handled = (_cut_short(body).then(clause) for clause in self._clauses(number))
            last = self._block(number, "finally")
            whole = reduce(Summary.otherwise, handled, body.then(other)).then(last)
            return whole.otherwise(last._replace(ends={way: 0 for way in last.ends if way != NEXT}))
        if statement.kind == "match":
            test = self._statements[self.blocks[number, "clauses"][-1]].operands[0]
            pattern = self._function.source(test) if self._function.get(test, v.Matches) else ""
            is_total = pattern.isidentifier() and not iskeyword(pattern)
            cases = self._clauses(number) + [NOTHING] * (not is_total)
            return head.then(reduce(Summary.otherwise, cases))
        if statement.kind == "except":  # its name is unbound afterwards
            return body.then(NOTHING._replace(deleted=head.assigned))
        return body.otherwise(head.then(_cut_short(body))) if self._swallows(number) else body

    def _swallows(self, number: int) -> bool:
        function = self._function
        entered = function.each(self._statements[number].operands, v.Entered)
        return any(function.last_name(item.manager) in SWALLOWING for _, item in entered)

    def _enter(self, parent: int, name: str, bound: Names, live: dict[str, Names]) -> None:
        """Give each statement of a block its point, from those of the block's ends."""
        numbers, lives = self.blocks.get((parent, name), []), {}
        for number in reversed(numbers):
            lives[number] = live
            if name != "clauses":
                live = live | {NEXT: self.summaries[number].live_before(live)}
        for number in numbers:
            after, summary = lives[number], self.summaries[number]
            self._lives[number] = after
            self.points[number] = Point(bound, after.get(NEXT, 0), after.get(_FAILURE, 0))
            if name != "clauses":
                if NEXT not in summary.ends:
                    break
                bound = bound & ~summary.deleted | summary.ends[NEXT]

    def _descend(self, number: int) -> None:
        kind, summary = self._statements[number].kind, self.summaries[number]
        live, point = self._lives[number], self.points[number]
        bound = point.bound & ~summary.deleted
        inside = bound | self._into_body(number).ends[NEXT]
        in_body = live
        if kind in ("for", "while"):
            again = summary.live_before(live)
            in_body = live | {NEXT: again, "continue": again, "break": point.live}
        elif kind == "try":
            onwards = reduce(or_, live.values(), 0)
            self._enter(number, "finally", bound, live | {NEXT: onwards})
            needed = self._block(number, "finally").exposed
            live = {way: live.get(way, 0) | needed for way in (NEXT, _FAILURE, *_JUMPS)}
            handled = (clause.live_before(live) for clause in self._clauses(number))
            in_body = live | {
                NEXT: self._block(number, "else").live_before(live),
                _FAILURE: reduce(or_, handled, live[_FAILURE]),
            }
        elif self._swallows(number):
            in_body = live | {_FAILURE: point.live_on_failure | point.live}
        self._enter(number, "body", inside, in_body)
        self._enter(number, "clauses", inside, live)
        if kind == "try":
            bound |= self._block(number, "body").ends.get(NEXT, 0)
        elif kind == "if":
            bound |= self.heads[number].ends[NEXT]
        self._enter(number, "else", bound, live)


def _cut_short(summary: Summary) -> Summary:
    """Statements of which any number may have run."""
    return summary._replace(ends={NEXT: 0})


def _free_variables(scope: Scope) -> tuple[set[str], set[str]]:
    """The names that a nested scope takes from those around it, and those that it assigns there."""
    read, written = set[str](), set[str]()
    for child in scope.children:
        inner_read, inner_written = _free_variables(child)
        own = () if scope.kind == "class" else scope.body.bindings
        read |= inner_read.difference(own)
        written |= inner_written.difference(own)
    read.update(value.name for value in scope.values if type(value) is v.Outer)
    written.update(scope.body.outer_writes)
    module_wide = set(scope.body.declared_global)
    return (read | written) - module_wide, written - module_wide
