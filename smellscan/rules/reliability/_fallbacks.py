"""Handlers that turn a failure into an empty value, and signs that a fallback is meant."""

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.docstrings import sentences_of
from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import as_prose, says
from smellscan.core.patterns import regex
from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.exceptions import Handler
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

# Prose may follow a directive's codes. Ours goes whole, or it would have nothing to suppress.
_DIRECTIVE = regex(
    r"^\s*(?:smellscan:.*|pragma: no \w+|no(?:qa|sec)\b:?(?:[ ,]*[A-Z]+\d+)*"
    r"|[a-z]+: ?\S+(?:, \S+)*\s*$)"
)
_EMPTY_CLASSES = frozenset(
    {"list", "dict", "set", "tuple", "frozenset", "str", "bytes", "DataFrame", "Counter", "Series"}
)


def is_empty(program: Program, scope: Scope, value_id: Id, *, is_part: bool = False) -> bool:
    """Whether a value is `[]`, `{}`, `""`, `0`, or a tuple or dict of such values."""
    if value_id == NONE or _is_filled(scope, value_id):
        return False
    if (
        scope.last_name(value_id).isupper()
        and len(found := assigned_values(program, scope, value_id)) == 1
    ):
        scope, value_id = found[0]
    value = scope.values[scope.origin(value_id)]
    if type(value) is v.Const:
        return not value.value and value.value is not None and value.value is not False
    if type(value) is v.Call:
        name = scope.last_name(value.func)
        if name == "Decimal" and value.args:
            return str(scope.literal(value.args[0])).strip("0.") == ""
        if name in _EMPTY_CLASSES:
            return not value.args and not value.keywords
        may_be_helper = not is_part and program.project.paths_with("def:" + name)
        results = assigned_values(program, scope, scope.origin(value_id)) if may_be_helper else ()
        return len(results) == 1 and is_empty(program, *results[0], is_part=True)
    if not isinstance(value, (v.Display, v.DictDisplay)):
        return False
    is_record = not is_part and (type(value) is v.DictDisplay or value.kind == "tuple")
    return not value.items or (
        is_record and all(is_empty(program, scope, part, is_part=True) for part in value.items)
    )


def answer_after(catch: Handler) -> Id:
    """What the function returns once a handler has run; NONE if that is nothing, or not known."""
    scope, statements = catch.scope, catch.scope.body.statements
    if not catch.falls_through:
        last = statements[scope.block(catch.statement)[-1]]
        return last.operands[0] if last.kind == "return" else NONE
    returns = catch.returns
    if returns and returns[-1].block == "else" and returns[-1].end == catch.clause.end:
        is_unanimous = len(returns) > 1 and len(set(map(scope.source, returns))) == 1
        return returns[-1].operands[0] if is_unanimous else NONE
    following = statement_after(scope, catch.opening)
    if following == NONE or statements[following].kind != "return":
        return NONE
    returned = statements[following].operands[0]
    local = scope.get(returned, v.Local)
    if local is None:
        return returned
    reaching, covered = scope.reaching(local.value), catch.covered
    assigned = [bound for bound in reaching if bound in catch.body.values]
    earlier = [bound for bound in reaching if bound not in covered.values]
    if not assigned and len(earlier) == 1 and not _is_read(scope, local.name, earlier[0], returned):
        # Set beforehand, and replaced on success.
        end = scope.value_range(covered.statements[-1])
        assigned = earlier if all(bound in end or bound in earlier for bound in reaching) else []
    return assigned[0] if len(assigned) == 1 else NONE


def substitutes(catch: Handler) -> list[Id]:
    """The values that a handler assigns, and the one that the function then returns."""
    assigned = [each.operands[0] for each in catch.body.each_statement() if each.kind == "assign"]
    return [value for value in (*assigned, answer_after(catch)) if value != NONE]


def statement_after(scope: Scope, index: int) -> int:
    """What runs next when a statement ends normally; NONE at the end of a loop or the scope."""
    statements = scope.body.statements
    while index != NONE:
        statement = statements[index]
        following = statements[statement.end] if statement.end < len(statements) else None
        if following and (following.parent, following.block) == (statement.parent, statement.block):
            return statement.end
        index = statement.parent
        if index != NONE and statements[index].kind not in ("if", "with"):
            break
    return NONE


def is_documented(program: Program, catch: Handler) -> bool:
    """Whether a comment, the docstring or the name says that a failure is meant to be absorbed."""
    opening, words = catch.scope.body.statements[catch.opening], lexicon(program).failures
    above = joined(comments_on(catch.scope.module, opening.line - 2, opening.line))
    inside = comment_on(catch)
    is_meant = says(f"{above} {inside}", words.deliberate) or says(inside, words.fallback)
    return is_meant or promises_fallback(program, catch.scope)


def comment_on(catch: Handler) -> str:
    """The comments in a handler and on the line above it, without those that are for tools."""
    last = catch.clause.line if catch.is_suppress else catch.clause.end_line
    comments = comments_on(catch.scope.module, catch.clause.line - 1, last)
    parts = (_DIRECTIVE.sub("", part).strip() for one in comments for part in one.text.split("#"))
    return " ".join(filter(None, parts))


def promises_fallback(program: Program, function: Scope) -> bool:
    """Whether callers are told what a function gives when it fails."""
    words = lexicon(program).failures
    return says(as_prose(function.name), words.promising_names) or any(
        says(text, words.deliberate) or (says(text, words.condition) and says(text, words.outcome))
        for text in sentences_of(function)
    )


def _is_filled(scope: Scope, value_id: Id) -> bool:
    """A local container that something may have been put into."""
    local = scope.get(value_id, v.Local)
    if local is None:
        return False
    made = scope.origin(value_id)
    return not scope.get(made, v.Const) and _is_read(scope, local.name, made, value_id)


def _is_read(scope: Scope, name: str, start: Id, stop: Id) -> bool:
    return any(read.name == name for _, read in scope.each(range(start, stop), v.Local))
