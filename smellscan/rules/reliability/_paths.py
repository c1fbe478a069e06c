"""Evaluates paths: `pathlib` and `os.path`, and what fields and parameters are given."""

from smellscan.core.location import Location
from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.evaluate import ANY_VALUE, WILDCARD, Constants, Evaluator, patterns, union
from smellscan.dataflow.evaluate.operations import combined, concatenated, shown
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import is_conditional, live_callers
from smellscan.rules.reliability._knowledge import Reliability

_MAX_HOPS = 4
_MAX_CHOICES = 6


class PathEvaluator(Evaluator):
    """Gives paths as text. Of a path's parts, only the first is looked for among the callers."""

    def __init__(self, program: Program, scope: Scope, hops: int = 0) -> None:
        super().__init__(program, scope)
        self._hops = hops
        self._is_tail = False
        self._is_joined = False
        self._literals: dict[str, Location] = {}

    def paths(self, value_id: Id) -> dict[str, Location]:
        """The paths that start with a literal, with `*` for each unknown part, and that literal."""
        found = {}
        for text in patterns(self.of(value_id)):
            starts = [start for start in self._literals if start and text.startswith(start)]
            if starts:
                found[text.replace(WILDCARD, "*")] = self._literals[max(starts, key=len)]
        return dict(sorted(found.items()))

    def compute(self, value_id: Id) -> Constants:
        """Add paths, and follow fields and parameters to whatever they may be given."""
        scope, value = self.scope, self.scope.values[value_id]
        name = scope.last_name(value_id)
        if type(value) is v.Call and name in ("cwd", "getcwd"):
            if is_conditional(scope, value_id):
                return ANY_VALUE  # one more place to look, chosen on purpose
            self._literals.setdefault(".", scope.head(value_id))
            return (".",)
        if type(value) is v.Const and isinstance(value.value, str):
            self._literals.setdefault(value.value, scope.head(value_id))
        elif type(value) is v.Binary and value.op == "/":
            return self._joined([value.left, value.right])
        elif type(value) is v.Call and name in self.program.knowledge.load(Reliability).path_makers:
            method = scope.get(value.func, v.Attr)
            is_on_path = method and (name == "joinpath" or not value.args)
            return self._joined([method.base, *value.args] if method and is_on_path else value.args)
        elif isinstance(value, (v.Param, v.Attr)):
            places = (
                self._given(value_id)
                if type(value) is v.Param
                else assigned_values(self.program, scope, value_id)
            )
            return union(self.elsewhere(*place) for place in places[:_MAX_CHOICES]) or ANY_VALUE
        return super().compute(value_id)

    def elsewhere(self, scope: Scope, value_id: Id) -> Constants:
        """The same in another scope, up to a few scopes away."""
        other = PathEvaluator(self.program, scope, self._hops + 1)
        other._literals = self._literals
        return other.of(value_id) if self._hops < _MAX_HOPS else ANY_VALUE

    def _joined(self, parts: list[Id]) -> Constants:
        self._is_joined = self._is_joined or len(parts) > 1
        found = self.of(parts[0]) if parts else ANY_VALUE
        self._is_tail, was_tail = True, self._is_tail
        for part in parts[1:] if found != ANY_VALUE else ():
            found = combined(
                concatenated, combined(shown, found), ("/",), combined(shown, self.of(part))
            )
        self._is_tail = was_tail
        return found

    def _given(self, number: Id) -> list[tuple[Scope, Id]]:
        """What shipped functions pass for a parameter, and its default where that is relied on."""
        function = self.scope
        default = function.header.parameters[number].default
        if self._is_tail or (default == NONE and (self._hops or self._is_joined)):
            return []
        sites = live_callers(self.program, function)
        passed = [(site.scope, site.match().argument(number)) for site in sites]
        found = [place for place in passed if place[1] != NONE and place[0].kind != "module"]
        if default != NONE and any(argument == NONE for _, argument in passed):
            found.append((function.outer, default))
        return found
