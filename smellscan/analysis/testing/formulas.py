"""Compares a test's expected value with the formula of the function that it calls."""

from smellscan.analysis.terms import Term, subterms, term_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.callgraph import callees
from smellscan.program.callsites import CallSite
from smellscan.program.names import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.stores import self_stores

_MIN_OPERATIONS = 2


def subject_call(program: Program, test: Scope, value_id: Id) -> CallSite | None:
    """The call of a shipped function that a value is the result of."""
    value_id = test.origin(value_id)
    awaited = test.get(value_id, v.Await)
    sites = callees(program, test, awaited.value if awaited else value_id)
    if len(sites) != 1 or sites[0].callee.name == "__init__":
        return None
    module = sites[0].callee.module
    return sites[0] if module.in_project and not module.is_test else None


def mirrored_return(program: Program, site: CallSite, expected: Id) -> Id:
    """The callee's returned value that `expected` spells out again for these arguments, or NONE."""
    test = site.scope
    in_test = _Rewriter(program, None)
    wanted = term_of(test, expected, in_test)
    is_written_out = not any(test.get(one, v.Const) for one in [test.origin(expected)])
    operations = [one for one in subterms(wanted) if one[0] in ("Binary", "Call", "Comprehension")]
    if not is_written_out or _is_worked_example(test, expected):
        return NONE
    inputs = {
        one
        for _, argument in site.match().passed
        for one in subterms(term_of(test, argument, in_test))
    }
    if sum(one not in inputs for one in operations) < _MIN_OPERATIONS:
        return NONE
    in_callee = _Rewriter(program, site)
    returns = (one for one in site.callee.body.returns if one != NONE)
    return next((one for one in returns if term_of(site.callee, one, in_callee) == wanted), NONE)


def _is_worked_example(test: Scope, expected: Id) -> bool:
    """Arithmetic on literals alone, such as `2 * 60 + 5`, is a literal that shows its working."""
    value = test.values[test.origin(expected)]
    if isinstance(value, v.Binary):
        sides = (value.left, value.right)
        return all(not test.get(one, v.Local) and _is_worked_example(test, one) for one in sides)
    return isinstance(value, v.Const)


class _Rewriter:
    """Writes out constants, fields set by a constructor and, inside a callee, its arguments."""

    def __init__(self, program: Program, site: CallSite | None) -> None:
        self._program = program
        self._site = site

    def __call__(self, scope: Scope, value_id: Id) -> Term | None:
        value, site = scope.values[value_id], self._site
        if isinstance(value, v.Param) and site:
            argument = self._argument(site, value.index)
            if argument == NONE:
                default = scope.header.parameters[value.index].default
                return term_of(scope.outer, default) if default != NONE else None
            return term_of(site.scope, argument, _Rewriter(self._program, None))
        if isinstance(value, (v.Outer, v.Attr)):
            return self._constant(scope, value_id) or self._field(scope, value)
        return None

    def _argument(self, site: CallSite, parameter: int) -> Id:
        method = site.scope.get(site.call.func, v.Attr)
        if parameter == 0 and site.implicit and method:
            return method.base
        return site.match().argument(parameter)

    def _constant(self, scope: Scope, value_id: Id) -> Term | None:
        symbols = reference_symbols(self._program, scope, value_id)
        symbol = symbols[0] if len(symbols) == 1 else None
        if not isinstance(symbol, Binding):
            return None
        number = symbol.scope.literal(symbol.id)
        return ("name", symbol.name, ()) if number is None else term_of(symbol.scope, symbol.id)

    def _field(self, scope: Scope, value: v.Outer | v.Attr) -> Term | None:
        if not isinstance(value, v.Attr):
            return None
        owner, site = scope.origin(value.base), self._site
        param = scope.get(owner, v.Param)
        if site and param:
            scope, owner = site.scope, self._argument(site, param.index)
            owner = scope.origin(owner)
        call = scope.get(owner, v.Call)
        for made in callees(self._program, scope, owner) if call else ():
            cls = made.callee.owner
            stores = self_stores(self._program, cls, value.name) if cls else ()
            if len(stores) == 1 and stores[0].scope is made.callee:
                return term_of(made.callee, stores[0].value, _Rewriter(self._program, made))
        argument = scope.argument(call, None, value.name) if call else NONE
        return (
            term_of(scope, argument, _Rewriter(self._program, None)) if argument != NONE else None
        )
