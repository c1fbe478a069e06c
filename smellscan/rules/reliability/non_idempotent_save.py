"""Saves that store the same record under a new id each time."""

import re
from collections.abc import Iterator

from smellscan.conventions.docstrings import docstring_of
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import first_word, has_word, says, words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.dataflow.effects import Effects, Kind, action_of
from smellscan.dataflow.slices import filled_sources, sources, words_in
from smellscan.dataflow.strings import text_of
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Instance
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import (
    caller_evidence,
    keyed_values,
    live_callers,
)
from smellscan.rules.reliability._knowledge import Reliability, new_ids
from smellscan.rules.wording import named

_KEY_NAMES = frozenset({"id", "_id", "ids", "pk", "uuid", "uid", "key"})
_UPSERT = regex(r"or replace|replace into|on conflict|on duplicate key|merge into", re.I)
_LOGS = frozenset({Kind.LOG})
_SCALARS = regex(r"str|bytes|int|float|bool|Path|UploadFile|BinaryIO")


class Spared(Reason):
    """See the rule's page."""

    APPEND_ONLY = "append-only"


class NonIdempotentSave(ProgramRule):
    """Follows a new random id to the key of a store."""

    name = "non-idempotent-save"
    family = "reliability"
    level = Level.WARNING
    checks_tests = False
    preview = True
    tables = (Effects, Reliability, Lexicon)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each function that saves."""
        makers, index = program.knowledge.load(Reliability).id_makers, scope.module.facts.index
        may_mint = any(kind + name in index for name in makers for kind in ("call:", "import:"))
        if scope.kind != "function" or not _may_save(program, scope, may_mint=may_mint):
            return
        for minted in new_ids(program, scope, scope.body.calls):
            key = _is_certain(scope, minted) and _use_as_key(program, scope, minted)
            if key and (identity := _identity(program, scope, minted)):
                if _is_append_only(program, scope, minted):
                    yield self.exempt(Spared.APPEND_ONLY, scope.head(minted))
                else:
                    yield self._finding(program, scope, minted, [key, identity])
                break

    def _finding(
        self, program: Program, function: Scope, minted: Id, evidence: list[Evidence]
    ) -> Finding:
        return self.finding(
            f"{named(function)} stores under a new `{function.quote(minted, 30)}` on every call, "
            "so saving the same record twice leaves two copies",
            function.head(minted),
            evidence=evidence
            + caller_evidence(live_callers(program, function), "saves through it"),
            help="use the record's own id as the key, and make a new one only when it has none",
            subject=function.qualname,
        )


def _may_save(program: Program, function: Scope, *, may_mint: bool) -> bool:
    is_named_so = has_word(function.name, lexicon(program).records.saving)
    return is_named_so or (may_mint and _upsert(program, function) != NONE)


def _is_append_only(program: Program, function: Scope, minted: Id) -> bool:
    """Whether its name, its class's, its store's or its docstring says that each call adds one."""
    words, known = words_of(function.name), lexicon(program).records
    if "upsert" in words or ("or" in words and "update" in words):
        return False
    is_creating = first_word(function.name) in known.creating or "new" in words
    is_said = says(docstring_of(function), known.appends)
    is_said = is_said and not says(docstring_of(function), known.replaces)
    entries = function.each([store.target for store in function.body.stores], v.Subscript)
    stores = (entry.base for _, entry in entries if minted in sources(function, entry.index))
    names = " ".join([function.qualname, *map(function.path, stores)])
    return is_creating or is_said or has_word(names, known.append_only)


def _is_certain(function: Scope, minted: Id) -> bool:
    """Whether the id is made on every call, and not just for a record that has none."""
    is_secret = function.last_name(minted).startswith("token_")
    if is_secret and minted in sources(function, *function.body.returns):
        return False  # a credential that is handed out
    for context in function.contexts(function.values[minted]):
        if context.kind is Within.PASSED:
            branch = function.value_range(context.statement)
            if any(call_id in branch for call_id in function.body.calls) or re.search(
                r"id\b|exist| in ", function.source(context.value)
            ):
                return False
    return True


def _use_as_key(program: Program, function: Scope, minted: Id) -> Evidence | None:
    """Where a new id becomes the key of what is stored."""

    def carries(value_id: Id) -> bool:
        return minted in filled_sources(function, value_id)

    table = program.knowledge.load(Reliability)
    for call_id, call in function.calls():
        sql = _sql(program, function, call)
        if re.match(r"\s*(?:insert|replace|merge)\b", sql, re.IGNORECASE):
            is_key = any(map(carries, call.args[1:])) and _is_keyed_by(function, call, sql, minted)
            return Evidence("it is the row's key", function.head(call_id)) if is_key else None
        if (target := function.argument(call, None, "index_elements")) != NONE:
            columns = words_in(function, sources(function, target))
            if not any(name in columns for name in _key_fields(function, minted)):
                return None  # the conflict is on other columns
        if function.last_name(call_id) in ("update_one", "replace_one", "update_or_create"):
            selector = call.args[:1] or [
                at
                for at, keyword in function.each(call.keywords, v.Keyword)
                if keyword.name != "defaults"
            ]
            is_key = any(map(carries, selector))
            return Evidence("it selects the record", function.head(call_id)) if is_key else None
        keyed = table.keyed_stores if len(call.args) > 1 else table.keyed_references
        if (
            call.args
            and function.last_name(call_id) in keyed
            and minted in sources(function, call.args[0])
        ):
            return Evidence("it is the key here", function.head(call_id))
    for target, item in function.each(
        [store.target for store in function.body.stores], v.Subscript
    ):
        is_local = function.get(function.origin(item.base), v.DictDisplay)
        if not is_local and minted in sources(function, item.index):
            return Evidence("it is the key here", function.head(target))
    for name, value_id in _key_fields(function, minted).items():
        if not _is_logged(program, function, value_id):
            return Evidence(f"it becomes the record's `{name}`", function.head(value_id))
    return None


def _key_fields(function: Scope, minted: Id) -> dict[str, Id]:
    """The fields that a new id is stored in as a key."""
    return {
        name: value_id
        for name, value_id in keyed_values(function)
        if _is_key_name(function, name) and minted in filled_sources(function, value_id)
    }


def _is_logged(program: Program, function: Scope, value_id: Id) -> bool:
    statement = function.body.statements[function.statement_of(value_id)]
    calls = function.each(statement.operands if statement.kind == "expr" else (), v.Call)
    return any(action_of(program, function, call_id, _LOGS) for call_id, _ in calls)


def _is_key_name(function: Scope, name: str) -> bool:
    """`id`, or `order_id` in something that saves orders."""
    owner = function.owner.name if function.owner else ""
    subject = {word.removesuffix("s") for word in words_of(f"{function.name} {owner}")}
    words = words_of(name)
    return name.lower() in _KEY_NAMES or (
        len(words) == 2 and words[1] == "id" and words[0] in subject
    )


def _sql(program: Program, function: Scope, call: v.Call) -> str:
    if not call.args or not function.last_name(call.func).startswith("exec"):
        return ""
    return text_of(program, function, call.args[0])


def _is_keyed_by(function: Scope, call: v.Call, sql: str, minted: Id) -> bool:
    """Whether the column that gets the new id is the one that tells rows apart."""
    listed = re.search(r"\(([\w\s,\"`]+)\)\s*values", sql, re.IGNORECASE)
    columns = re.findall(r"\w+", listed[1]) if listed else ["id"]
    row = function.get(function.origin(call.args[1]), v.Display) if len(call.args) == 2 else None
    items = row.items if row else call.args[1:] if len(call.args) > 2 else []
    position = next(
        (n for n, item in enumerate(items) if minted in filled_sources(function, item)), 0
    )
    column = columns[position] if position < len(columns) else ""
    if conflict := re.search(r"on conflict\s*\(([^)]*)\)", sql, re.IGNORECASE):
        return column in re.findall(r"\w+", conflict[1])
    has_other_key = _UPSERT.search(sql) and any("UNIQUE" in line for line in function.module.lines)
    return position == 0 and not has_other_key


def _upsert(program: Program, function: Scope) -> Id:
    for call_id, call in function.calls():
        is_flagged = function.literal(function.argument(call, None, "upsert")) is True
        is_call = (
            is_flagged or function.last_name(call_id) in program.knowledge.load(Reliability).upserts
        )
        if is_call or _UPSERT.search(_sql(program, function, call)):
            return call_id
    return NONE


def _identity(program: Program, function: Scope, minted: Id) -> Evidence | None:
    """Why a second call for the same record is meant to replace the first."""
    if (upsert := _upsert(program, function)) != NONE:
        made_in, saved_in = (function.loops(function.values[at]) for at in (minted, upsert))
        if len(saved_in) > len(made_in):
            return None  # later passes do meet the key
        return Evidence("this upsert can never meet an existing key", function.head(upsert))
    is_said = says(docstring_of(function), lexicon(program).records.replaces)
    if is_said or "upsert" in words_of(function.name):
        return Evidence("it is meant to replace an earlier save", function.name_location)
    keys = _key_fields(function, minted).keys()
    for name, number in _record_fields(program, function):
        # Where the key is `note_id`, a `team_id` is that of something else.
        is_other = keys and name not in keys and _KEY_NAMES.isdisjoint({*keys, name.lower()})
        if _is_key_name(function, name) and not is_other:
            return Evidence(f"the record has its own `{name}`", function.head(number))
    if function.name == "save" and _takes_record(function):
        return Evidence("`save` is called again after each edit", function.name_location)
    return None


def _record_fields(program: Program, function: Scope) -> Iterator[tuple[str, Id]]:
    """The parameters, their classes' fields, and the fields that are read from them or items."""
    for number, value in enumerate(function.values):
        if isinstance(value, (v.Attr, v.Subscript)):
            if isinstance(function.values[function.origin(value.base)], (v.Param, v.Element)):
                yield (
                    words_in(function, [value.index if type(value) is v.Subscript else number]),
                    number,
                )
        elif type(value) is v.Param:
            yield value.name, number
            for atom in plain_type_of(program, function, number):
                if type(atom) is Instance and atom.cls.module.in_project:
                    yield from ((name, number) for name in atom.cls.body.bindings if name != "key")


def _takes_record(function: Scope) -> bool:
    parameters = function.header.parameters[bool(function.receiver) :]
    return any(
        parameter.annotation != NONE
        and not _SCALARS.match(function.outer.source(parameter.annotation))
        for parameter in parameters
    )
