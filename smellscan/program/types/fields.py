"""The fields that a class declares, and the parameters that its generated constructor has."""

from collections.abc import Iterable, Iterator

from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors

HAS_DEFAULT: Id = 0  # in a generated Parameter, only whether there is a default counts
_CLASSIC_ATTRS = ("attr.s", "attr.attrs", "attr.attributes")
RECORD_MAKERS = {
    "dataclasses.dataclass": "dataclass",
    **dict.fromkeys((*_CLASSIC_ATTRS, "attr.dataclass"), "attrs"),
    **{
        f"{package}.{name}": "attrs"
        for package in ("attr", "attrs")
        for name in ("define", "frozen", "mutable")
    },
}
_FIELD_MAKERS = frozenset(
    {"dataclasses.field", "attr.ib", "attr.attrib", "attr.attr", "attr.field", "attrs.field"}
)
_UNREADABLE_OPTIONS = ("these", "field_transformer", "auto_detect", "")


def options_of(scope: Scope, call_id: Id) -> dict[str, Id]:
    """The keyword arguments of a value, if it is a call. The name of a `**spread` is empty."""
    call = scope.get(call_id, v.Call)
    keywords = scope.each(call.keywords if call else [], v.Keyword)
    return {keyword.name: keyword.value for _, keyword in keywords}


def class_variables(program: Program, cls: Scope) -> Iterator[v.Bound]:
    """The assignments and annotations of a class body, in order."""
    ids = sorted(one for bindings in cls.body.bindings.values() for one in bindings)
    for number, bound in cls.each(ids, v.Bound):
        is_data = not Binding(cls, number).defined and not cls.get(bound.value, v.Imported)
        if is_data and is_live(program, cls, bound):
            yield bound


def is_annotated_as(cls: Scope, bound: v.Bound, form: str) -> bool:
    """Whether an annotation is `form` or `form[...]`, also in quotes."""
    subscript = cls.get(bound.annotation, v.Subscript)
    head = subscript.base if subscript else bound.annotation
    text = cls.literal(head)
    spelled = text.partition("[")[0].rpartition(".")[2] if isinstance(text, str) else ""
    return form in (cls.last_name(head), spelled)


@query(on_cycle=None)
def record_decorator(program: Program, cls: Scope) -> tuple[str, Id] | None:
    """What makes a class a record, "dataclass" or "attrs", with the decorator."""
    for decorator in cls.header.decorators:
        for name in sorted(dotted_names(program, cls.outer, decorator) & RECORD_MAKERS.keys()):
            return RECORD_MAKERS[name], decorator
    return None


def declared_fields(program: Program, cls: Scope) -> list[str]:
    """What a project's record or model is made from: its bases' first, keyword-only ones last."""
    owners = [base for base in known_ancestors(program, cls)[::-1] if base.module.in_project]
    decorated = [owner for owner in owners if record_decorator(program, owner)]
    fields: dict[str, Parameter | None] = {}
    for owner in decorated or owners:  # a dataclass takes no fields from a plain base
        fields |= own_fields(program, owner, *record_decorator(program, owner) or ("", NONE)) or {}
    kinds = {name: parameter.kind for name, parameter in fields.items() if parameter}
    return sorted(kinds, key=kinds.__getitem__)


def optional_keywords(names: Iterable[str]) -> list[Parameter]:
    """Keyword-only parameters that have defaults."""
    kind = ParameterKind.KEYWORD_ONLY
    return [Parameter(name, kind, NONE, HAS_DEFAULT) for name in dict.fromkeys(names)]


def field_call(program: Program, cls: Scope, bound: v.Bound) -> v.Call | None:
    """The `field(...)` that a variable is assigned."""
    call = cls.get(bound.value, v.Call)
    return call if call and _FIELD_MAKERS & dotted_names(program, cls, call.func) else None


def own_fields(
    program: Program, cls: Scope, maker: str, decorator: Id
) -> dict[str, Parameter | None] | None:
    """The parameter, if any, of each field in one class body; None if they cannot be read."""
    options = options_of(cls.outer, decorator)
    variables = list(class_variables(program, cls))
    if any(name in options for name in _UNREADABLE_OPTIONS) or any(
        one.context for one in variables
    ):
        return None
    declared = [one for one in variables if field_call(program, cls, one)]
    by_annotation = not _is_classic(program, cls.outer, decorator) and all(
        one.annotation != NONE for one in declared
    )
    if "auto_attribs" in options:
        by_annotation = cls.outer.literal(options["auto_attribs"]) is True
    if maker == "attrs" and not by_annotation:
        if any(cls.get(one.value, v.Call) and one not in declared for one in variables):
            return None  # it may be a helper that makes a field
        variables = declared
    is_keyword_only = cls.outer.literal(options.get("kw_only", NONE)) is True
    fields: dict[str, Parameter | None] = {}
    for one in variables:
        if is_annotated_as(cls, one, "KW_ONLY"):
            is_keyword_only = True
        elif is_annotated_as(cls, one, "ClassVar"):
            fields[one.name] = None
        elif one.annotation != NONE or one in declared:
            fields[one.name] = _parameter(program, cls, one, maker, is_keyword_only)
    return fields


def _is_classic(program: Program, scope: Scope, decorator: Id) -> bool:
    """Whether it is `attr.s` as spelled. The stubs also make `attr.dataclass` an alias of that."""
    call = scope.get(decorator, v.Call)
    reference = scope.origin(call.func if call else decorator)
    names = dotted_names(program, scope, decorator) | dotted_names(program, scope, reference)
    return "attr.dataclass" not in names and not names.isdisjoint(_CLASSIC_ATTRS)


def _parameter(
    program: Program, cls: Scope, field: v.Bound, maker: str, is_keyword_only: bool
) -> Parameter | None:
    call = field_call(program, cls, field)
    options = options_of(cls, field.value) if call else {}
    if cls.literal(options.get("init", NONE)) is False:
        return None
    has_default = len(cls.body.bindings[field.name]) > 1 or (
        bool(call.args or options.keys() & {"default", "default_factory", "factory", ""})
        if call
        else field.value != NONE
    )
    name = field.name
    if maker == "attrs":
        name = str(cls.literal(options.get("alias", NONE)) or name.lstrip("_"))
        decorators = (cls.path(one) for child in cls.children for one in child.header.decorators)
        has_default = has_default or f"{field.name}.default" in decorators
    if "kw_only" in options:
        is_keyword_only = cls.literal(options["kw_only"]) is True
    kind = ParameterKind.KEYWORD_ONLY if is_keyword_only else ParameterKind.ORDINARY
    return Parameter(name, kind, NONE, HAS_DEFAULT if has_default else NONE)
