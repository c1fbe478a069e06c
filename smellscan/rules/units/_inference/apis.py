"""Matches calls, attributes and keys to the table of library APIs."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.scales import Unit
from smellscan.conventions.words import words_of
from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.writes.sharing import own_callees
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import class_names, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Modelled, Unknown, without_none
from smellscan.rules.units._inference.measures import Link, Measure, stated
from smellscan.rules.units._inference.table import KnownAttributes, KnownCalls, KnownNames, UnitApis

_CALLS = ("call:", "alias:")
_READS = ("use:", "text:", "store:")
_USUAL = frozenset({Unit.SECONDS, Unit.BYTES, Unit.RADIANS, Unit.FRACTION})


class ApiIndex:
    """The table's entries, by the last name of what they describe."""

    def __init__(self, table: UnitApis) -> None:
        self.calls: dict[str, list[KnownCalls]] = {}
        self.attributes: dict[str, list[KnownAttributes]] = {}
        self.names: dict[str, KnownNames] = {}
        # The user's entries come last in the table, and first here.
        for calls in reversed(table.calls):
            for name in calls.names:
                self.calls.setdefault(name, []).append(calls)
        for attributes in reversed(table.attributes):
            for name in attributes.names:
                self.attributes.setdefault(name, []).append(attributes)
        for names in table.names:
            self.names.update(dict.fromkeys(names.names, names))
        self.hints = table.hints
        self._unusual: dict[str, set[str]] = {}
        for calls in table.calls:
            for owner in () if _USUAL.issuperset(calls.takes.values()) else calls.owners:
                key = "import:" + owner.partition(".")[0]
                self._unusual.setdefault(key, set()).update(calls.names)
        # The index keys of what gives a unit, under that of the import which it needs.
        self._givers: dict[str, frozenset[str]] = {}
        for calls in table.calls:
            if calls.returns:
                self._add_givers(calls.names, () if calls.receivers else calls.owners, _CALLS)
        for attributes in table.attributes:
            self._add_givers(attributes.names, attributes.owners, _READS)
            if "*" in attributes.names:
                functions = [owner.rpartition(".")[2] for owner in attributes.owners]
                self._add_givers(functions, attributes.owners, _CALLS)
        for names in table.names:
            self._add_givers(names.names, names.imports, _READS)
        self._imports = frozenset(self._givers.keys() | self._unusual.keys()) - {""}

    def _add_givers(
        self, names: Iterable[str], owners: Iterable[str], kinds: tuple[str, ...]
    ) -> None:
        keys = [kind + name for kind in kinds for name in names]
        for package in {owner.partition(".")[0] for owner in owners} or {""}:
            key = package and "import:" + package
            self._givers[key] = self._givers.get(key, frozenset()).union(keys)

    def unusual_in(self, module: Module) -> set[str]:
        """The functions in a module's index that take another unit than most do."""
        index = module.facts.index
        imported = (self._unusual.get(key, ()) for key in module.keys_among(self._imports))
        return {name for names in imported for name in names if "call:" + name in index}

    def keys_in(self, module: Module) -> list[str]:
        """Those of a module's index keys that spell something which gives a unit."""
        needed = self._givers.keys() & {"", *module.keys_among(self._imports)}
        return sorted(key for one in needed for key in module.keys_among(self._givers[one]))


@query(on_cycle=None)
def api_index(program: Program) -> ApiIndex:
    """The table, with the user's entries."""
    return ApiIndex(program.knowledge.load(UnitApis))


def api_result(program: Program, scope: Scope, call_id: Id, call: v.Call) -> Measure | None:
    """The unit of what a known function returns."""
    name = spelled_name(scope, call)
    for entry in api_index(program).calls.get(name, ()):
        if entry.returns and _is_call_to(program, scope, call_id, call, entry):
            return stated(entry.returns, Link.API_RESULT, scope, call_id)
    is_size = name == "len" and call.args and _is_bytes(program, scope, call.args[0])
    return stated(Unit.BYTES, Link.API_RESULT, scope, call_id) if is_size else None


def api_parameter(
    program: Program, scope: Scope, call_id: Id, call: v.Call, argument: Id
) -> Measure | None:
    """The unit in which a known function takes one of a call's arguments."""
    for entry in api_index(program).calls.get(spelled_name(scope, call), ()):
        for key, default in entry.takes.items():
            if _argument(scope, call, key) == argument:
                unit = _chosen_unit(program, scope, call, entry, default)
                if unit and _is_call_to(program, scope, call_id, call, entry):
                    name = key.partition("@")[0]
                    wanted = stated(unit, Link.API_PARAMETER, scope, call_id, name)
                    return replace(wanted, is_deliberate=True, is_integer=entry.integer)
    return None


def api_member(program: Program, scope: Scope, value_id: Id, base: Id, name: str) -> Measure | None:
    """The unit of an attribute or key of a known object."""
    entries = _attributes(program, name) if name in api_index(program).attributes else ()
    owners = set(class_names(program, scope, base)) if entries else set()
    if entries and scope.get(origin := scope.origin(base), v.Call):
        owners |= dotted_names(program, scope, origin)
    elif entries and scope.get(base, v.Outer):
        owners |= dotted_names(program, scope, base)
    for entry in entries:
        if _is_among(owners, entry.owners):
            return stated(entry.unit, Link.API_RESULT, scope, value_id)
    return None


@query(on_cycle=())
def _attributes(program: Program, name: str) -> Sequence[KnownAttributes]:
    """The entries for a name, without those whose owners the project cannot get hold of."""

    def is_spelled(owner: str) -> bool:
        key = (
            "call:" + owner.rpartition(".")[2]
            if name == "*"
            else "import:" + owner.partition(".")[0]
        )
        return bool(program.project.paths_with(key))

    entries = api_index(program).attributes.get(name, ())
    return [entry for entry in entries if any(map(is_spelled, entry.owners))]


def api_name(program: Program, scope: Scope, value_id: Id, name: str) -> Unit | None:
    """The unit of a setting, header or claim."""
    entry = api_index(program).names.get(name)
    index = scope.module.facts.index
    if entry is None:
        return None
    if entry.beside:
        is_key = type(scope.values[value_id]) in (v.Const, v.Subscript, v.Call)
        is_beside = any(scope.number in index.get("text:" + key, ()) for key in entry.beside)
        return entry.unit if is_key and is_beside else None
    is_meant = not entry.imports or any("import:" + module in index for module in entry.imports)
    return entry.unit if is_meant else None


def _is_bytes(program: Program, scope: Scope, value_id: Id) -> bool:
    source = scope.last_name(scope.origin(value_id))
    if source == "encode" or words_of(scope.last_name(value_id))[-1:] == ("bytes",):
        return True
    is_likely = not source or source in vocabulary(program).table.calls.give_bytes
    return is_likely and "builtins.bytes" in class_names(program, scope, value_id)


def _argument(scope: Scope, call: v.Call, key: str) -> Id:
    keyword, _, position = key.partition("@")
    return scope.argument(call, int(position) if position else None, keyword)


def _chosen_unit(
    program: Program, scope: Scope, call: v.Call, entry: KnownCalls, default: Unit
) -> Unit | None:
    """The unit that an argument such as `unit="ms"` or `pycurl.TIMEOUT` selects."""
    chosen = _argument(scope, call, entry.unit_argument) if entry.unit_argument else NONE
    if chosen == NONE:
        is_spread = any(not word.name for _, word in scope.each(call.keywords, v.Keyword))
        return None if entry.unit_argument and is_spread else default
    if entry.options:
        return entry.options.get(scope.last_name(chosen))
    text = scope.literal(chosen)
    symbols = {"m": Unit.MINUTES, "D": Unit.DAYS, "d": Unit.DAYS, "W": Unit.WEEKS, "M": None}
    if not isinstance(text, str):
        return None
    return symbols[text] if text in symbols else vocabulary(program).word_unit(text)


def _is_call_to(
    program: Program, scope: Scope, call_id: Id, call: v.Call, entry: KnownCalls
) -> bool:
    name = spelled_name(scope, call)
    sites = (site for site in own_callees(program, scope, call_id) if not site.is_override)
    own = {site.callee.full_name for site in sites if site.callee.name == name}
    names = own or dotted_names(program, scope, call_id)
    owners = {dotted.rpartition(".")[0] for dotted in names if dotted.endswith("." + name)}
    if _is_among(owners, entry.owners):
        return True
    method = scope.get(call.func, v.Attr)
    words = ("*", *words_of(scope.last_name(method.base))) if method else ()
    if method is None or entry.receivers.isdisjoint(words):
        return False
    receiver = without_none(type_of(program, scope, method.base))
    return all(isinstance(atom, (Unknown, Modelled)) for atom in receiver)


def _is_among(owners: Collection[str], patterns: Iterable[str]) -> bool:
    return any(
        any(f"{owner}.".startswith(pattern[:-1]) for owner in owners)
        if pattern.endswith("*")
        else pattern in owners
        for pattern in patterns
    )
