"""Searches backwards from a logged value for the secrets that it holds."""

import re
from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from smellscan.conventions.words import words_of
from smellscan.core.knowledge import Regex
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.sinks import Cleaning
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.trace.calls import result_moves
from smellscan.dataflow.trace.model import Move, Step
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.trace.search import Task, Tracer
from smellscan.dataflow.uses import operands
from smellscan.dataflow.writes.local import writes_before
from smellscan.dataflow.writes.parts import ITERATED, Path, attribute, item
from smellscan.dataflow.writes.plain import Write
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names, shipped_callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Instance
from smellscan.rules.security._taint.calls import is_sanitizer, own_targets
from smellscan.rules.security._taint.model import Origin
from smellscan.rules.security._taint.moves import moves
from smellscan.rules.security._taint.parameters import parameter_sources
from smellscan.rules.security._taint.sources import source_kind
from smellscan.rules.security._taint.usage import words_about

_KEY_VARIABLE = regex(r"^(?!.*(?:PUBLI|CACHE|SORT|PARTITION|S3_|SSH_|OBJECT))\w+_(?:KEY|PASS)$")
_PROSE = regex(r"^(?!-----)(?=.*[{%:])(?:\S+ ){2}")  # a message or its template
_REWRITES = ("replace", "sub", "split", "rsplit", "partition", "rpartition", "urlparse", "urlsplit")
_TIDYING = ("strip", "lstrip", "rstrip", "lower", "upper", "casefold")
_LOOKUPS = ("get", "getenv", "pop")
REVEALING = {"get_secret_value": "a secret", "getpass": "a password"}
_LONGEST_SLUG = 15  # a real key is longer
_LONGEST_HINT = 12  # of the characters that a mask leaves
_TEXT_CLASSES = ("builtins.str", "builtins.bytes", "builtins.dict", "builtins.object")


class Secrets(Cleaning, frozen=True):
    """See `rules/knowledge/secrets.toml`."""

    table_name: ClassVar[str] = "secrets"

    words: tuple[str, ...]
    generators: tuple[str, ...]
    record_finders: frozenset[str]
    kinds: dict[str, Regex]
    doubtful: dict[str, Regex]
    patterns: dict[str, Regex]


class Secret(Struct, frozen=True):
    """A value that is a secret by its name, and its way to where the search began."""

    kind: str  # "a password"
    name: str
    scope: Scope
    id: Id
    steps: tuple[Step, ...]


class Contents(Struct, frozen=True):
    """What the text of a value shows."""

    secret: Secret | None = None
    parameters: frozenset[int] = frozenset()  # those of the value's own function, whole


@query(on_cycle=Contents())
def contents(program: Program, scope: Scope, value_id: Id) -> Contents:
    """The nearest secret, and the parameters, that printing a value would show."""
    search = _Search(program, scope)
    search.trace(scope, [Move(scope, value_id)], None)
    return Contents(search.secret, frozenset(search.parameters))


@query(on_cycle=("", False))
def kind_by_name(program: Program, name: str) -> tuple[str, bool]:
    """The kind of secret that a name or key suggests, if any, and whether that is sure."""
    table = program.knowledge.load(Secrets)
    words = "_".join(words_of(name))
    if any(word in words for word in table.words) and not re.search(table.patterns["about"], words):
        for is_sure, kinds in ((True, table.kinds), (False, table.doubtful)):
            for kind, ending in kinds.items():
                if re.search(rf"(?:^|_)(?:{ending})(?:_value|_str|_plain)?$", words):
                    return kind, is_sure
    return "", False


def label_of(scope: Scope, value_id: Id) -> str:
    """The name, attribute or constant key under which a value is held."""
    value = scope.values[value_id]
    if isinstance(value, (v.Param, v.Bound, v.Attr, v.Outer)):
        return value.name.rstrip("']").rpartition("'")[2].rpartition(".")[2]
    key = value.index if type(value) is v.Subscript else NONE
    if type(value) is v.Call and value.args and scope.last_name(value_id) in _LOOKUPS:
        key = value.args[0]
    label = scope.literal(key)
    return label if isinstance(label, str) else ""


# While a tuple that will be unpacked is wanted: the length of the path, and of that tuple.
_Shape = tuple[int, int] | None


class _Search(Tracer[_Shape]):
    max_steps = 300

    def __init__(self, program: Program, scope: Scope) -> None:
        super().__init__(program)
        self._home = scope
        self.secret: Secret | None = None
        self.parameters: set[int] = set()

    def visit(self, task: Task[_Shape]) -> None:
        program, scope = self._program, task.scope
        if self.secret or hides(program, scope, task.id) or _is_ciphertext(program, scope, task.id):
            return
        if task.mark and _has_other_length(task, *task.mark):
            return
        if spread := scope.get(task.id, v.Starred):  # of a dict, that gives only the keys
            self.follow(task, Move(scope, spread.value, (ITERATED, *task.path)))
            return
        is_parameter = type(scope.values[task.id]) is v.Param
        is_answered = is_parameter and self.answer(task)
        if is_answered and not kind_by_name(program, label_of(scope, task.id))[1]:
            return
        for kind, name, place in _secrets_at(program, scope, task.id) if not task.path else ():
            self.secret = Secret(kind, name, scope, place, task.steps())
            return
        if not is_parameter:
            flagged = _beside_flag(program, scope, task.id, task.path)
            found = (
                moves(program, Secrets, scope, task.id, task.path) if flagged is None else flagged
            )
            shape = _shape_unpacked(scope, scope.origin(task.id), task.path) or task.mark
            for move in () if isinstance(found, Origin) else found:
                is_kept = shape and len(move.path) >= shape[0]
                self.follow(replace(task, mark=shape if is_kept else None), move)
        elif task.id == 0 and scope.receiver and not task.within:
            for move in parameter_sources(program, scope, 0, task.path).moves:
                self.follow(task, move)
        elif scope is self._home and not task.path and not task.within:
            self.parameters.add(task.id)


def _shape_unpacked(scope: Scope, value_id: Id, path: Path) -> _Shape:
    part = scope.get(value_id, v.Unpacked)
    if part is None:
        return None
    targets = scope.each(scope.value_range(scope.statement_of(value_id)), v.Unpacked)
    siblings = [target for _, target in targets if target.value == part.value]
    return None if any(target.rest for target in siblings) else (len(path) + 1, len(siblings))


def _has_other_length(task: Task[_Shape], depth: int, length: int) -> bool:
    written = task.scope.get(task.scope.origin(task.id), v.Display)
    if written is None or written.kind != "tuple" or len(task.path) != depth:
        return False
    return len(written.items) != length and not any(task.scope.each(written.items, v.Starred))


def _beside_flag(program: Program, scope: Scope, read_id: Id, path: Path) -> list[Move] | None:
    """For `ok, text = check(...)` read where `ok` is known, the results that agree; else None."""
    part = scope.get(scope.origin(read_id), v.Unpacked) if scope.get(read_id, v.Local) else None
    if part is None:
        return None
    flags = {
        flag.index: holds
        for whole in scope.tests(scope.values[read_id])
        for test, holds in atoms_of(scope, *whole)
        if (flag := scope.get(scope.origin(test), v.Unpacked)) and flag.value == part.value
    }
    awaited = scope.get(part.value, v.Await)
    sites = own_targets(program, scope, awaited.value if awaited else part.value) if flags else ()
    return [
        result
        for site in sites
        for result in result_moves(program, site, (item(part.index), *path))
        if not any(_contradicts(result, *flag) for flag in flags.items())
    ] or None


def _contradicts(result: Move, position: int, holds: bool) -> bool:
    pair = result.scope.get(result.id, v.Display)
    flags = pair.items[position : position + 1] if pair else ()
    return any(bool(flag.value) != holds for _, flag in result.scope.each(flags, v.Const))


def _secrets_at(program: Program, scope: Scope, value_id: Id) -> Iterator[tuple[str, str, Id]]:
    value, label = scope.values[value_id], label_of(scope, value_id)
    if type(value) is v.Call and scope.last_name(value_id) in REVEALING:
        yield REVEALING[scope.last_name(value_id)], scope.quote(value_id, 40), value_id
    elif type(value) is v.Attr and label == "headers":
        if source_kind(program, scope, value.base, (attribute(label),)) == "request":
            yield "any credential or cookie that the caller sends", scope.path(value_id), value_id
    elif _KEY_VARIABLE.search(label) and re.match(
        r"(?:os\.)?(?:environ|getenv)", scope.source(value)
    ):
        if _is_borne_out(program, scope, label, value_id):
            yield "a key", label, value_id
    elif label:
        held = value.value if type(value) is v.Bound else value_id
        is_word = label == "token" and bool(scope.get(held, v.Element))  # `for token in text`
        is_word = is_word or _is_piece_of_plain_text(program, scope, label, held)
        is_name = label.lower().endswith("key") and _is_composed(program, scope, held)
        kind = "" if is_word or is_name else _kind(program, scope, label, value_id)
        is_slug = kind and label.lower().endswith("key") and _is_slug(program, scope, value_id)
        is_prose = kind and _PROSE.search(str(constant(program, scope, held)))
        if kind and not is_slug and not is_prose and _may_be_secret(program, scope, held):
            yield kind, label, value_id
    for key, held in _entries(program, scope, value_id):
        if (kind := _kind(program, scope, key, held)) and _may_be_secret(program, scope, held):
            yield kind, key, held


def _is_piece_of_plain_text(program: Program, scope: Scope, label: str, value_id: Id) -> bool:
    """Whether a doubtful name holds each piece in turn of a text that nothing calls a secret."""
    kind, is_sure = kind_by_name(program, label)
    if is_sure or not kind or value_id == NONE:
        return False
    piece = scope.origin(value_id)
    while (call := scope.get(piece, v.Call)) and scope.last_name(piece) in _TIDYING:
        method = scope.get(call.func, v.Attr)
        if method is None:
            return False
        piece = scope.origin(method.base)
    element = scope.get(piece, v.Element)
    pieces = scope.origin(element.iterable) if element else NONE
    if element is None or scope.last_name(pieces) not in ("split", "rsplit", "splitlines"):
        return False
    table, text = program.knowledge.load(Secrets), words_in(scope, sources(scope, pieces)).lower()
    return not any(word in text for word in table.words)


def _is_composed(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a key is put together from words and arguments, as the name of an entry is."""
    text = scope.get(value_id, v.FString)
    generators = program.knowledge.load(Secrets).generators
    return (
        text is not None
        and len(list(scope.each(text.parts, v.Formatted))) > 1
        and not any(
            name.startswith(generators)
            for part in sources(scope, value_id)
            for name in dotted_names(program, scope, part)
        )
    )


def _is_slug(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether all that reaches a key is short words from the project's own tables."""
    found = origins(Flows(program), scope, value_id, into_callers=True)
    ends = [
        source.scope.get(source.id, v.Const)
        for source in found.sources
        if not source.scope.module.is_test
        if not (source.scope.get(source.id, v.Param) and shipped_callers(program, source.scope))
    ]
    return (
        found.is_complete
        and any(end and end.value for end in ends)
        and all(end and len(str(end.value)) <= _LONGEST_SLUG for end in ends)
        and any(move.scope.get(move.id, v.DictDisplay) for move in found.route)
    )


def _is_ciphertext(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a variable is what its function decrypts. A file's `decrypt` takes a password."""
    read = scope.get(value_id, v.Local)
    return read is not None and any(
        list(map(scope.origin, call.args)) == [scope.origin(value_id)]
        and kind_by_name(program, read.name)[0] != "a password"
        for _, call in scope.calls_named("decrypt")
    )


def _entries(program: Program, scope: Scope, value_id: Id) -> Iterator[tuple[str, Id]]:
    """The constant keys that a dict is written or filled with, and their values or NONE."""
    value = scope.values[value_id]
    pairs = list(zip(value.keys, value.items, strict=True)) if type(value) is v.DictDisplay else []
    for write in writes_before(program, scope, value_id):
        if scope.get(write.at, v.Subscript) or (write.method == "pop" and write.key != NONE):
            pairs.append((write.key, write.value))
    for key, held in pairs:
        label = scope.literal(key)
        if isinstance(label, str) or held == NONE or scope.get(held, v.Const):
            yield label if isinstance(label, str) else "", held


def _kind(program: Program, scope: Scope, label: str, value_id: Id) -> str:
    kind, is_sure = kind_by_name(program, label)
    if kind and not _is_borne_out(program, scope, label, value_id):
        return ""
    if is_sure or not kind or (label.isupper() and "_" in label):
        return kind
    text = _words_around(program, scope, label, value_id)
    context = program.knowledge.load(Secrets).patterns["context"]
    return kind if re.search(context, f"{scope.full_name} {label} {text}") else ""


def _is_borne_out(program: Program, scope: Scope, label: str, value_id: Id) -> bool:
    """A name that may as well hold a header's name or a file's path needs a credential's use."""
    patterns = program.knowledge.load(Secrets).patterns
    is_open = re.search(patterns["two-faced"], "_".join(words_of(label))) or (
        label.endswith("_KEY") and not kind_by_name(program, label)[0]
    )
    return not is_open or bool(
        re.search(patterns["uses"], _words_around(program, scope, label, value_id))
    )


def _words_around(program: Program, scope: Scope, label: str, value_id: Id) -> str:
    namesakes = [at for at in range(len(scope.values)) if label_of(scope, at) == label]
    return words_about(program, scope, [value_id, *namesakes, *_reads_of(scope, value_id)])


def _reads_of(scope: Scope, value_id: Id) -> list[Id]:
    return [at for at, _ in scope.every(v.Local) if scope.origin(at) == value_id]


def hides(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a value is a part, or a filtered or overwritten copy, of what it is made from."""
    value = scope.values[value_id]
    if type(value) is v.Subscript:
        part = scope.get(value.index, v.Slice)
        # `header[7:]` drops a prefix, and leaves the whole secret.
        start = scope.literal(part.lower) if part and part.upper == NONE else None
        return part is not None and not (isinstance(start, int) and start > 0)
    if type(value) is v.Comprehension:
        return bool(value.conditions) or scope.get(value.item, v.Choice) is not None
    if type(value) is v.Call:
        name = scope.last_name(value_id)
        if name in _REWRITES:
            return "earer" not in str(scope.literal(scope.argument(value, 0)))
        return is_sanitizer(program, Secrets, scope, value_id) or any(
            _may_mask(program, site.callee) for site in own_targets(program, scope, value_id)
        )
    if any(_is_sorted_by_key(scope, write) for write in writes_before(program, scope, value_id)):
        return True
    entries = list(_entries(program, scope, value_id))
    is_copy = type(value) is not v.DictDisplay or NONE in value.keys
    return is_copy and any(
        (not key or kind_by_name(program, key)[0]) and not _may_be_secret(program, scope, held)
        for key, held in entries
    )


@query(on_cycle=False)
def _may_mask(program: Program, function: Scope) -> bool:
    """Whether a function can answer with stars, or with a few characters of a text and dots."""
    for result in function.body.returns:
        parts = sources(function, result) if result != NONE else ()
        if any(function.each(parts, v.DictDisplay)):
            continue
        texts = [part.value for _, part in function.each(parts, v.Const)]
        is_short = any(function.each(parts, v.Slice)) and all(
            text <= _LONGEST_HINT for text in texts if isinstance(text, int)
        )
        if any("***" in text or (is_short and "..." in text) for text in map(str, texts)):
            return True
    return False


def _is_sorted_by_key(scope: Scope, write: Write) -> bool:
    """Whether an entry is copied under a test of its key, as in a comprehension with an `if`."""
    if write.key == NONE or not scope.get(write.key, v.Local) or scope.literal(write.key):
        return False
    key = scope.path(write.key)
    tests = scope.tests(scope.values[write.at])
    return any(scope.path(part) == key for test, _ in tests for part in sources(scope, test))


def _may_be_secret(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether what is held under a secret's name is not plainly something else."""
    found = origins(_Makings(program), scope, value_id).sources if value_id != NONE else ()
    return any(source.path or _may_be_text(program, source.scope, source.id) for source in found)


class _Makings(Flows):
    """Follows a value into the pieces of its text and the project's functions, and no further."""

    def moves(self, scope: Scope, value_id: Id, path: Path) -> tuple[Move, ...]:
        value = scope.values[value_id]
        if isinstance(value, (v.Attr, v.Subscript)) and value.refined != NONE:
            stored = scope.origin(value.refined)
            return (Move(scope, stored, path),) if scope.get(stored, v.Call) else ()
        if isinstance(value, (v.Outer, v.Attr, v.Subscript, v.Element, v.Unpacked)):
            return ()
        if type(value) is v.Call and (
            hides(self.program, scope, value_id) or _finds_a_record(self.program, scope, value_id)
        ):
            return ()
        if isinstance(value, (v.FString, v.Formatted, v.Binary)):
            return tuple(Move(scope, operand) for operand in operands(value))
        return super().moves(scope, value_id, path)


def _may_be_text(program: Program, scope: Scope, value_id: Id) -> bool:
    """An object, such as pydantic's SecretStr, decides for itself what it prints."""
    value = scope.values[value_id]
    if isinstance(value, (v.Const, v.Compare, v.Unary, v.Defined)):
        return False
    if isinstance(value, (v.Subscript, v.Call)) and hides(program, scope, value_id):
        return scope.last_name(value_id) in ("split", "partition")
    type_ = plain_type_of(program, scope, value_id)
    classes = [atom.cls.full_name for atom in type_ if type(atom) is Instance]
    if not classes:
        return not (type(value) is v.Call and _finds_a_record(program, scope, value_id))
    return any(name in _TEXT_CLASSES for name in classes)


def _finds_a_record(program: Program, scope: Scope, call_id: Id) -> bool:
    return scope.last_name(call_id) in program.knowledge.load(Secrets).record_finders
