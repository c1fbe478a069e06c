"""The constructors that dataclasses, attrs and NamedTuple generate."""

from collections.abc import Iterator, Sequence

from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import Ancestor, base_forms
from smellscan.rules.api._calls.binding import Signature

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
        if is_data and is_live(program.libraries.environment, cls, bound):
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


def generates_init(program: Program, cls: Scope) -> bool:
    """Whether a record's decorator writes its `__init__`."""
    found = record_decorator(program, cls)
    init = options_of(cls.outer, found[1]).get("init", NONE) if found else NONE
    return found is not None and (init == NONE or cls.outer.literal(init) is not False)


def is_named_tuple(program: Program, cls: Scope) -> bool:
    """Whether a class is written directly on NamedTuple."""
    return bool(cls.header.bases) and "NamedTuple" in base_forms(program, cls)


def named_tuple_signature(program: Program, cls: Scope) -> Signature:
    """The constructor of a NamedTuple."""
    parameters = [
        Parameter(
            one.name, ParameterKind.ORDINARY, NONE, NONE if one.value == NONE else HAS_DEFAULT
        )
        for one in class_variables(program, cls)
        if one.annotation != NONE
    ]
    return Signature(cls, parameters, maker="NamedTuple")


def record_signature(program: Program, order: Sequence[Ancestor]) -> Signature | None:
    """The generated `__init__` of the first class in a resolution order, if it can be read."""
    classes = [one for one in order if isinstance(one, Scope)]
    makers = [record_decorator(program, one) for one in classes]
    if len(classes) < len(order) or makers[0] is None or "__init__" in classes[0].body.bindings:
        return None
    fields: dict[str, Parameter | None] = {}
    for cls, found in zip(classes[::-1], makers[::-1], strict=True):
        if found:
            own = _fields(program, cls, *found) if found[0] == makers[0][0] else None
            if own is None:
                return None
            fields |= own
    parameters = sorted(filter(None, fields.values()), key=lambda one: one.kind)
    for one in parameters:
        # A bare annotation takes as its default whatever a base class assigns to the name.
        if one.default == NONE and any(_assigns(program, cls, one.name) for cls in classes[1:]):
            one.default = HAS_DEFAULT
    return Signature(classes[0], parameters, maker=makers[0][0])


def _assigns(program: Program, cls: Scope, name: str) -> bool:
    bounds = cls.each(cls.body.bindings.get(name, ()), v.Bound)
    return any(bound.value != NONE and not _field_call(program, cls, bound) for _, bound in bounds)


def _field_call(program: Program, cls: Scope, bound: v.Bound) -> v.Call | None:
    call = cls.get(bound.value, v.Call)
    return call if call and _FIELD_MAKERS & dotted_names(program, cls, call.func) else None


def _fields(
    program: Program, cls: Scope, maker: str, decorator: Id
) -> dict[str, Parameter | None] | None:
    options = options_of(cls.outer, decorator)
    variables = list(class_variables(program, cls))
    if any(name in options for name in _UNREADABLE_OPTIONS) or any(
        one.context for one in variables
    ):
        return None
    declared = [one for one in variables if _field_call(program, cls, one)]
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
    call = _field_call(program, cls, field)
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
