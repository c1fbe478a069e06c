"""A price from the request that reaches a payment call unchecked."""

from collections.abc import Iterator

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import NETWORK, action_of
from smellscan.dataflow.trace.model import told
from smellscan.dataflow.writes.lists import list_items
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.security._taint.calls import own_targets
from smellscan.rules.security._taint.prices import ClientPrice, Prices, client_price
from smellscan.rules.security._taint.tables import Flow

_LIBRARY_CALLS = ("create", "create_async", "sale")
_MAX_NESTING = 6


class Spared(Reason):
    """See the rule's page."""

    PAYER_CHOOSES = "payer-chooses"


class ClientSetPrice(ProgramRule):
    """See rules/security/client-set-price.md."""

    name = "client-set-price"
    family = "security"
    level = Level.WARNING
    preview = True
    tags = ("CWE-602", "external/cwe/cwe-602")
    security_severity = 7.5
    tables = (Prices, Flow)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        for scope, call_id, call in _payments(program, module):
            amounts = _amounts(program, scope, call, _MAX_NESTING)
            prices = list(filter(None, (client_price(program, scope, sum_) for sum_ in amounts)))
            if price := next((price for price in prices if not price.is_open_sum), None):
                yield self._finding(scope, call_id, price)
            elif prices:
                yield self.exempt(Spared.PAYER_CHOOSES, scope.head(call_id))

    def _finding(self, scope: Scope, call_id: Id, price: ClientPrice) -> Finding:
        origin = price.origin
        return self.finding(
            f"`{price.name}` from the request is charged unchecked, so the customer sets the price",
            scope.head(call_id),
            trace=[
                Evidence(f"the client sends `{price.name}`", origin.scope.head(origin.id)),
                *told(price.steps),
                Evidence("charged here", scope.head(call_id)),
            ],
            help="take only the product and the quantity from the request, and look up the price",
            subject=price.name,
        )


def _payments(program: Program, module: Module) -> Iterator[tuple[Scope, Id, v.Call]]:
    generic = program.knowledge.load(Prices).calls
    for name in (*_LIBRARY_CALLS, *generic) if not module.is_test else ():
        for scope in module.scopes_with("call:" + name):
            for call_id, call in scope.calls():
                if scope.last_name(call_id) != name:
                    continue
                if name in generic:
                    sites = own_targets(program, scope, call_id)
                    is_payment = all(site.callee.is_placeholder for site in sites)
                else:
                    action = action_of(program, scope, call_id, NETWORK)
                    names = " ".join(dotted_names(program, scope, call_id)) if action else ""
                    is_payment = bool(action and action.is_payment) and "Price" not in names
                if is_payment:
                    yield scope, call_id, call


def _amounts(program: Program, scope: Scope, value: v.Value, depth: int) -> Iterator[Id]:
    """The sums among a call's arguments, however deep in its lists and dicts."""
    entries: list[tuple[object, Id]] = []
    if type(value) is v.Call:
        entries = [("amount", argument) for argument in value.args]
        entries += [(word.name, word.value) for _, word in scope.each(value.keywords, v.Keyword)]
    elif type(value) is v.DictDisplay:
        entries = list(zip(map(scope.literal, value.keys), value.items, strict=True))
    elif type(value) is v.Comprehension:
        entries = [("", value.item)]
    for key, held in entries if depth else ():
        items = list_items(program, scope, held)
        for item in items.ids if items else (held,):
            inner = scope.values[scope.origin(item)]
            if key != "metadata" and isinstance(inner, (v.DictDisplay, v.Comprehension)):
                yield from _amounts(program, scope, inner, depth - 1)
            elif key in program.knowledge.load(Prices).amounts:
                yield item
