"""Annotations, to types."""

from collections.abc import Sequence

from smellscan.facts import values as v
from smellscan.facts.extract import extract_annotation
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import (
    Binding,
    Symbol,
    Unresolved,
    defined_scopes,
    library_class,
    reference_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    ALIASED_CLASSES,
    base_forms,
    classes_at,
    is_subclass,
    is_typed_dict,
    special_form,
)
from smellscan.program.types.model import (
    NONE_TYPE,
    SELF,
    ClassValue,
    Instance,
    Returning,
    Type,
    Variable,
    Why,
    class_of,
    join,
    substitute,
    union,
    unknown,
    variables,
    without_none,
)

ANY = unknown(Why.ANY)
_TRANSPARENT = ("Annotated", "Final", "ClassVar", "Required", "NotRequired", "ReadOnly", "InitVar")
_NOT_GENERIC = ("TypeGuard", "TypeIs", "TypedDict")
_VARIABLE_MAKERS = ("TypeVar", "ParamSpec", "TypeVarTuple")


@query(on_cycle=unknown(Why.RECURSIVE))
def annotation_type(program: Program, scope: Scope, annotation: Id) -> Type:
    """The type that an annotation declares. It may hold type variables."""
    return _Reader(program, scope, None).read(annotation)


def says_nothing(declared: Type) -> bool:
    """Whether an annotation is `Any`, or a name that nothing binds, with or without None."""
    return without_none(declared) == ANY


def instance_of(program: Program, dotted: str, *args: Type, exact: bool = False) -> Type:
    """An instance of a class outside the project."""
    cls = library_class(program, dotted)
    return (Instance(cls, args, exact),) if cls else unknown(Why.NOT_INSTALLED, dotted)


def literal_type(program: Program, value: object) -> Type:
    """The type of a constant."""
    if value is None:
        return NONE_TYPE
    cls = library_class(program, "builtins." + type(value).__name__)
    literal = value if isinstance(value, (str, bytes, int)) else None
    return (Instance(cls, (), True, literal),) if cls else ANY


@query(on_cycle=())
def type_parameters(program: Program, cls: Scope) -> tuple[str, ...]:
    """The names of a generic class's type variables, in order."""
    if cls.header.type_parameters:
        return tuple(cls.header.type_parameters)
    names: list[str] = []
    reader = _Reader(program, cls.outer, None)
    is_listed = not {"Generic", "Protocol"}.isdisjoint(base_forms(program, cls))
    for _, base in cls.outer.each(cls.header.bases, v.Subscript):
        own = [name for one in reader.items(base.index) for name in variables(reader.read(one))]
        if is_listed and not classes_at(program, cls.outer, base.base):
            return tuple(own)
        names += own
    return tuple(dict.fromkeys(names))


def solution_for(program: Program, atom: Instance | ClassValue, owner: Scope) -> dict[str, Type]:
    """What the type variables of `owner`, one of the atom's ancestors, stand for in it."""
    if not owner.header.bases and not owner.header.type_parameters:
        return {}
    args = (join(atom.args),) if type(atom) is Instance and atom.fixed else atom.args
    own = dict(zip(type_parameters(program, atom.cls), args, strict=False))
    if atom.cls is owner:
        return own
    inherited = _inherited_arguments(program, atom.cls, owner)
    return {name: substitute(type_, own) for name, type_ in inherited.items()}


@query(on_cycle={})
def _inherited_arguments(program: Program, cls: Scope, owner: Scope) -> dict[str, Type]:
    """The type variables of an ancestor, in terms of those of `cls`."""
    if not type_parameters(program, owner):
        return {}
    for base in cls.header.bases:
        for atom in annotation_type(program, cls.outer, base):
            if type(atom) is Instance and is_subclass(program, atom.cls, owner):
                args = (join(atom.args),) if atom.fixed else atom.args
                own = dict(zip(type_parameters(program, atom.cls), args, strict=False))
                if atom.cls is owner:
                    return own
                above = _inherited_arguments(program, atom.cls, owner)
                return {name: substitute(type_, own) for name, type_ in above.items()}
    return {}


class _Reader:
    """Reads annotations in a scope's own table, or in that of a string within it."""

    def __init__(self, program: Program, scope: Scope, quoted: Sequence[v.AnyValue] | None) -> None:
        self.program = program
        self.scope = scope
        self.quoted = quoted
        self.values = quoted or scope.values

    def read(self, value_id: Id) -> Type:
        value = self.values[value_id]
        if type(value) is v.Const:
            return NONE_TYPE if value.value is None else self._string(value.value)
        if type(value) is v.Binary and value.op == "|":
            return union((self.read(value.left), self.read(value.right)))
        if type(value) is v.Outer and self._is_type_parameter(value.name):
            return (Variable(value.name),)
        head, items = value_id, None
        if type(value) is v.Subscript:
            head, items = value.base, self.items(value.index)
        symbols = reference_symbols(self.program, self.scope, head, self.quoted)
        if len(symbols) == 1:
            return self._apply(symbols[0], items)
        return union(self._apply(symbol, items) for symbol in symbols) if symbols else ANY

    def items(self, index: Id) -> list[Id]:
        value = self.values[index]
        return value.items if type(value) is v.Display and value.kind == "tuple" else [index]

    def _string(self, text: object) -> Type:
        body = extract_annotation(text) if isinstance(text, str) else None
        if body is None:
            return ANY
        return _Reader(self.program, self.scope, body.values).read(len(body.values) - 1)

    def _is_type_parameter(self, name: str) -> bool:
        scope: Scope | None = self.scope
        while scope and scope.definition:
            if name in scope.definition.type_parameters:
                return True
            scope = scope.parent
        # A signature's annotations are values of the scope around the function.
        return name not in self.scope.module.scope.body.bindings and name in self.scope.generics

    def _apply(self, symbol: Symbol, items: list[Id] | None) -> Type:
        form = special_form(symbol)
        special = self._special(form, items) if form else None
        if special is not None:
            return special
        if type(symbol) is not Binding:
            return unknown(Why.NOT_INSTALLED, symbol.name) if type(symbol) is Unresolved else ANY
        if symbol.scope.name == "_typeshed" and symbol.name == "MaybeNone":
            return NONE_TYPE  # spelled as Any, only to spare callers a test for None
        defined = symbol.defined
        if defined:
            return self._of_class(defined, items) if defined.kind == "class" else ANY
        return self._alias(symbol, items)

    def _special(self, form: str, items: list[Id] | None) -> Type | None:
        if form in ALIASED_CLASSES:
            cls = library_class(self.program, ALIASED_CLASSES[form])
            return self._of_class(cls, None if form in _NOT_GENERIC else items) if cls else ANY
        if form in ("NoReturn", "Never"):
            return ()
        if form == "Self":
            return (Variable(SELF),)
        if form == "Any" or (not items and form in (*_TRANSPARENT, "Callable")):
            return ANY
        if not items:
            return None
        if form in _TRANSPARENT:
            return self.read(items[0])
        if form in ("Optional", "Union"):
            return union([*map(self.read, items), NONE_TYPE if form == "Optional" else ()])
        if form == "Literal":
            return union(map(self._literal, items))
        return (Returning(self.read(items[-1])),) if form == "Callable" else None

    def _literal(self, item: Id) -> Type:
        value = self.values[item]
        return literal_type(self.program, value.value) if type(value) is v.Const else ANY

    def _of_class(self, cls: Scope | None, items: list[Id] | None) -> Type:
        name = cls.full_name if cls else ""
        if cls is None or (name == "builtins.type" and not items):
            return ANY
        if name == "types.NoneType":
            return NONE_TYPE
        if is_typed_dict(self.program, cls):
            return instance_of(self.program, "builtins.dict")
        if not items:
            return (Instance(cls, fixed=name == "builtins.tuple" and items is not None),)
        if name == "dataclasses.InitVar":
            return self.read(items[0])
        if name == "builtins.type":
            instances = self.read(items[0])
            # `type[Meta]` is written for a class that has that metaclass.
            is_meta = self.scope.module.in_project and any(
                type(atom) is Instance and is_subclass(self.program, atom.cls, cls)
                for atom in instances
            )
            return ANY if is_meta else class_of(cls, instances)
        if name == "builtins.tuple" and type(self.values[items[-1]]) is v.Opaque:
            return (Instance(cls, (self.read(items[0]),)),)
        return (Instance(cls, tuple(map(self.read, items)), fixed=name == "builtins.tuple"),)

    def _upper_bound(self, scope: Scope, variable: v.Call) -> Type:
        """Only the project's: all that may derive from its bound can be seen."""
        limit = scope.argument(variable, None, "bound") if scope.module.in_project else NONE
        declared = annotation_type(self.program, scope, limit) if limit != NONE else ()
        is_class = all(type(atom) is Instance and atom.cls.module.in_project for atom in declared)
        return substitute(declared, {}) if is_class else ()

    def _alias(self, symbol: Binding, items: list[Id] | None) -> Type:
        bound, scope = symbol.bound, symbol.scope
        if bound is None or bound.value == NONE:
            return ANY
        call = scope.get(bound.value, v.Call)
        if call:
            maker = scope.last_name(call.func)
            if maker in _VARIABLE_MAKERS:
                return (Variable(bound.name, self._upper_bound(scope, call)),)
            if maker not in ("NewType", "TypeAliasType") or len(call.args) < 2:
                return ANY
        if items and scope.path(bound.value):
            symbols = reference_symbols(self.program, scope, bound.value)
            is_one = len(symbols) == 1 and symbols[0] != symbol
            if is_one and (special_form(symbols[0]) or defined_scopes(symbols)):
                return self._apply(symbols[0], items)
        aliased = annotation_type(self.program, scope, call.args[1] if call else bound.value)
        names = list(dict.fromkeys(variables(aliased)))
        if not names or (len(aliased) == 1 and type(aliased[0]) is Variable):
            return aliased
        arguments = [self.read(item) for item in items or ()]
        solution = dict(zip(names, arguments, strict=True)) if len(names) == len(arguments) else {}
        return substitute(aliased, solution)
