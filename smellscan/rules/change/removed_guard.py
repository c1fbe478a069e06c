"""A change that removes a validation or an access check."""

from collections.abc import Iterable, Iterator, Sequence

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.dataflow.effects import Effects
from smellscan.frameworks.listed import EntryPoints
from smellscan.frameworks.route_guards import Auth, Guard
from smellscan.program.store.scope import Scope
from smellscan.rules.base import Change, ChangeRule
from smellscan.rules.change._lost_access import (
    is_guarded_elsewhere,
    is_spread,
    lost_declared_guards,
    lost_router_guards,
)
from smellscan.rules.change._lost_validations import Spared, lost_validations, lost_validators
from smellscan.rules.change._matching import Pairing, pair_functions
from smellscan.rules.change._validations import Validation
from smellscan.rules.change._wording import Wording

_SHOWN = 3


class RemovedGuard(ChangeRule):
    """Looks for each check of the earlier version in the later one."""

    name = "removed-guard"
    family = "change"
    level = Level.WARNING
    tables = (Effects, EntryPoints, Auth, Wording)

    def compare(self, change: Change) -> Iterable[Finding | Exemption]:
        """Report each function, class or router once, with the checks that it has lost."""
        pairing = pair_functions(change.before, change.after, change.paths)
        for old, new in (pairing.edited | pairing.holders).items():
            if new.module.is_test:
                continue
            if new.parent:
                yield from self._lost_by(pairing, old, new)
            for call_id, lost in lost_router_guards(pairing, old, new):
                if any(is_spread(pairing, guard.name) for guard in lost):
                    yield self.exempt(Spared.MOVED, new.head(call_id))
                else:
                    yield self._report(new.quote(call_id), new.head(call_id), lost, [])

    def _lost_by(self, pairing: Pairing, old: Scope, new: Scope) -> Iterator[Finding | Exemption]:
        declared, place = lost_declared_guards(pairing, old, new), new.name_location
        if declared and is_guarded_elsewhere(pairing, old, new):
            declared = []
            yield self.exempt(Spared.MOVED, place)
        losses = list((lost_validators if old.kind == "class" else lost_validations)(pairing, old))
        yield from (self.exempt(reason, place) for _, reason in losses if reason)
        spelled = [lost for lost, reason in losses if not reason]
        if declared or spelled:
            yield self._report(new.qualname, place, declared, spelled)

    def _report(
        self, name: str, place: Location, declared: Sequence[Guard], spelled: Sequence[Validation]
    ) -> Finding:
        kind, effect = (
            ("an access check", "callers that it refused are now let in")
            if declared or any(one.is_access for one in spelled)
            else ("a validation", "what it rejected is now accepted")
        )
        texts = dict.fromkeys([*(one.spelling for one in declared), *(one.text for one in spelled)])
        return self.finding(
            f"this change removes {kind} from `{name}`, so {effect}",
            place,
            evidence=[
                *(Evidence(f"before: `{text}`") for text in list(texts)[:_SHOWN]),
                Evidence("now: no such check here, in a decorator, in a callee or in a caller"),
            ],
            help="restore it; if it is no longer needed, say why in a suppression",
        )
