"""Text that is there to supply statements, clauses or settings, and not data."""

import re

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.dependencies import tools_running
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.model import UNKNOWN_TEXT, Origin, Splice
from smellscan.rules.security._taint.tables import Language, Shell
from smellscan.rules.security._taint.templates import template_of

_OPERATORS_OWN = ("environment", "file", "command-line")
_SETTING_VALUE = regex(r"(?:set\s+)?[\w.]+\s*(?:=|to\s)\s*-?", re.IGNORECASE)  # unquoted
_BOUND_VALUES = ("args", "params", "parameters", "values")


def is_meant_as_syntax(table: Language, origin: Origin, splice: Splice) -> bool:
    """Whether whoever supplies the text is meant to write in the language."""
    if origin.kind in _OPERATORS_OWN and _is_setting(table, splice):
        return True
    if origin.kind == "environment" and isinstance(table, Shell):
        return _overrides_a_task_default(origin, splice)
    if origin.kind == "file":  # its lines are only being put back together
        is_bare = not (splice.before + splice.after).strip(UNKNOWN_TEXT + " \n")
        return is_bare and template_of(splice.scope, splice.builder) == NONE
    if splice.quote:
        return False
    parameter = origin.scope.get(origin.id, v.Param)
    if origin.kind == "command-line":
        return _opens_own_clause(table, parameter.name if parameter else origin.member, splice)
    if origin.kind != "parameter" or parameter is None:
        return False
    function, name = origin.scope, parameter.name
    can_bind = any(f"{name}_{one}" in function.body.bindings for one in _BOUND_VALUES)
    return bool(
        re.search(table.whole_names, name)
        or re.search(table.described_as_syntax, _description(function, name))
        or (can_bind and _opens_own_clause(table, name, splice))
    )


def _is_setting(table: Language, splice: Splice) -> bool:
    """The name or the unquoted value of a setting, which cannot be bound."""
    lead = re.search(table.setting, splice.before)
    if lead is None:
        return False
    rest = splice.before[lead.end() :].lstrip()
    return rest[:1] in ("", UNKNOWN_TEXT) or _SETTING_VALUE.fullmatch(rest) is not None


def _overrides_a_task_default(origin: Origin, splice: Splice) -> bool:
    """A task runner's variable with a default, which whoever types the command sets."""
    scope, module = origin.scope, origin.scope.module
    if module is not splice.scope.module:
        return False
    runners = tools_running(module.path.rpartition("/")[2])
    if not any("import:" + one in module.facts.index for one in runners):
        return False
    for call_id, call in scope.calls():
        method = scope.get(call.func, v.Attr)
        if origin.id in (call_id, call.func, method and method.base) and len(call.args) == 2:
            name, default = map(scope.literal, call.args)
            # CI fills these from what a contributor pushes.
            is_pushed = re.search(r"GIT|CI_|BRANCH|REF|TAG|COMMIT|PR_|REQUEST|TITLE", str(name))
            return isinstance(name, str) and bool(default) and not is_pushed
    return False


def _opens_own_clause(table: Language, name: str, splice: Splice) -> bool:
    """Whether it is the whole condition of the clause that it is named after, as `--where` is."""
    keyword = re.search(table.condition_position, splice.before)
    return keyword is not None and keyword[1].lower() in name.split("_")


def _description(function: Scope, name: str) -> str:
    """The first line of a parameter's entry in the docstring."""
    entry = re.search(rf"(?m)^\s*(?::param )?{name}(?: \(.*\))? ?:(.*)", function.header.docstring)
    return entry[1] if entry else ""
