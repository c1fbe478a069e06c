"""Class hierarchies: bases, method resolution order, metaclasses and subclasses."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.framework import Model, models_in_use, models_of
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import (
    Binding,
    Symbol,
    Symbols,
    Unresolved,
    library_class,
    reference_symbols,
    without_aliases,
)
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.makers import makers_among

Ancestor = Scope | Unresolved
TYPING_MODULES = ("typing", "typing_extensions")
_PLAIN_METACLASSES = ("abc.ABCMeta", "builtins.type")
ALIASED_CLASSES = {
    "List": "builtins.list",
    "Dict": "builtins.dict",
    "Set": "builtins.set",
    "FrozenSet": "builtins.frozenset",
    "Tuple": "builtins.tuple",
    "Type": "builtins.type",
    "Text": "builtins.str",
    "LiteralString": "builtins.str",
    "TypedDict": "builtins.dict",
    "TypeGuard": "builtins.bool",
    "TypeIs": "builtins.bool",
    "DefaultDict": "collections.defaultdict",
    "OrderedDict": "collections.OrderedDict",
    "Counter": "collections.Counter",
    "Deque": "collections.deque",
    "ChainMap": "collections.ChainMap",
}


def special_form(symbol: Symbol) -> str:
    """The name of something from `typing`; else empty."""
    if type(symbol) is Binding and symbol.scope.name in TYPING_MODULES:
        return symbol.name
    if type(symbol) is Unresolved and symbol.name.partition(".")[0] in TYPING_MODULES:
        return symbol.name.rpartition(".")[2]
    return ""


def base_forms(program: Program, cls: Scope) -> Iterator[str]:
    """The special forms among a class's own bases, such as "Protocol"."""
    for base in cls.header.bases:
        for symbol in reference_symbols(program, cls.outer, unsubscripted(cls.outer, base)):
            yield special_form(symbol)


@query(on_cycle=False)
def is_protocol(program: Program, cls: Scope) -> bool:
    """Whether a class is a Protocol, which anything of the right shape satisfies."""
    return "Protocol" in base_forms(program, cls)


@query(on_cycle=False)
def is_typed_dict(program: Program, cls: Scope) -> bool:
    """Whether a class only describes plain dicts."""
    if not cls.module.in_project and any(child.kind == "function" for child in cls.children):
        return False  # it could have no methods, and its bases would be files to parse
    return bool(cls.header.bases) and any(
        "TypedDict" in base_forms(program, one) for one in known_ancestors(program, cls)
    )


@query(on_cycle=(Unresolved(),))
def bases(program: Program, cls: Scope) -> tuple[Ancestor, ...]:
    """A class's direct bases, without Generic and Protocol."""
    return tuple(one for base in cls.header.bases for one in classes_at(program, cls.outer, base))


@query(on_cycle=False)
def is_typed_mixin(program: Program, cls: Scope) -> bool:
    """Whether the bases that it shows to type checkers all come down to `object` when it runs."""

    def is_plain(base: Id) -> bool:
        named = reference_symbols(program, cls.outer, unsubscripted(cls.outer, base))
        symbols = without_aliases(program, named)
        return any(
            _is_object(found) or (isinstance(found, Scope) and is_typed_mixin(program, found))
            for symbol in symbols
            for found in _classes_of(program, symbol, 0)
        )

    return bool(cls.header.bases) and all(map(is_plain, cls.header.bases))


def classes_at(program: Program, scope: Scope, value_id: Id, depth: int = 0) -> list[Ancestor]:
    """The class that a base expression names, followed by Unresolved if that is in doubt."""
    head = unsubscripted(scope, value_id)
    symbols = without_aliases(program, reference_symbols(program, scope, head))
    if made := _made_bases(program, scope, head, symbols):
        return list(made)
    if not symbols or depth > 8:
        return [Unresolved()]
    forms = {special_form(symbol) for symbol in symbols}
    if forms & {"Generic", "Protocol"}:
        return []
    found = [one for symbol in symbols for one in _classes_of(program, symbol, depth)]
    found = list(dict.fromkeys(found))
    if len(found) == 2:  # `Base = Host if TYPE_CHECKING else object`, as mixins are typed
        found = [one for one in found if not _is_object(one)]
    if len(found) > 1 and Unresolved() in found and scope.module.in_project:
        return [Unresolved()]  # a class for type checkers, and one that a call makes
    return found if len(found) <= 1 else [found[0], Unresolved()]


@query(on_cycle=(Unresolved(),))
def ancestry(program: Program, cls: Scope) -> tuple[Ancestor, ...]:
    """The method resolution order, the class first. Unresolved stands for an unreadable base."""
    direct = bases(program, cls)
    if not direct:
        root = library_class(program, "builtins.object")
        return (cls,) if root is None or cls.full_name == "builtins.object" else (cls, root)
    orders = [list(ancestry(program, one) if isinstance(one, Scope) else (one,)) for one in direct]
    merged = orders[0] if len(orders) == 1 else _linearised([*orders, list(direct)])
    # An unreadable base comes before `object`, like any other.
    return (cls, *sorted(merged, key=_is_object))


def known_ancestors(program: Program, cls: Scope) -> list[Scope]:
    """The readable part of `ancestry`."""
    return [one for one in ancestry(program, cls) if isinstance(one, Scope)]


def reads_overridden(program: Program, method: Scope, cls: Scope) -> bool:
    """Whether a library's method reads from `self` what a class below its own puts another for."""
    owner = method.owner
    if owner is None or owner is cls or method.module.in_project:
        return False
    inherited = known_ancestors(program, owner)
    below = [base for base in known_ancestors(program, cls) if base not in inherited]
    names = filter(None, (method.own_member(at) for at, _ in method.every(v.Attr)))
    return any(name in base.body.bindings for name in names for base in below)


def is_subclass(program: Program, cls: Scope, base: Scope) -> bool:
    """Whether `cls` is `base` or is seen to derive from it."""
    return cls is base or base in ancestry(program, cls)


@query(on_cycle=frozenset())
def ancestor_names(program: Program, cls: Scope) -> frozenset[str]:
    """The `public_names` of a class and all its bases, those that are not installed included."""
    return frozenset(name for one in ancestry(program, cls) for name in public_names(one))


def public_names(definition: Scope | Unresolved) -> tuple[str, ...]:
    """The full name, and the short one that knowledge tables use: "package.Class"."""
    if isinstance(definition, Scope):
        package = definition.module.name.partition(".")[0].lstrip("_")
        return definition.full_name, f"{package}.{definition.qualname}"
    package, *rest = definition.name.split(".")
    start = next((n for n, part in enumerate(rest) if part[:1].isupper()), len(rest) - 1)
    return (definition.name, ".".join([package, *rest[start:]])) if package else ()


@query(on_cycle=Unresolved())
def metaclass(program: Program, cls: Scope) -> Ancestor | None:
    """The metaclass, where it is not one that leaves classes as they are written."""
    for one in known_ancestors(program, cls):
        for _, keyword in one.outer.each(one.header.keywords, v.Keyword):
            if keyword.name == "metaclass":
                found = classes_at(program, one.outer, keyword.value)
                meta = found[0] if len(found) == 1 else Unresolved()
                if not isinstance(meta, Scope) or meta.full_name not in _PLAIN_METACLASSES:
                    return meta
    return None


@query(on_cycle=())
def subclasses(program: Program, cls: Scope) -> tuple[Scope, ...]:
    """The project's classes that derive from a class, directly or not."""
    found: dict[Scope, None] = {}
    pending = [cls]
    while pending:
        for heir in direct_subclasses(program, pending.pop()):
            if heir not in found:
                found[heir] = None
                pending.append(heir)
    found.pop(cls, None)
    return tuple(found)


@query(on_cycle=())
def direct_subclasses(program: Program, cls: Scope) -> tuple[Scope, ...]:
    """The project's classes that name a class among their bases."""
    keys = ("base:" + name for name in spellings(program, cls.name))
    candidates = dict.fromkeys(one for key in keys for one in program.project.scopes_with(key))
    return tuple(one for one in candidates if one is not cls and cls in bases(program, one))


def _classes_of(program: Program, symbol: Symbol, depth: int) -> list[Ancestor]:
    if type(symbol) is Importable:
        return [Unresolved()]
    form = special_form(symbol)
    if form in ALIASED_CLASSES:
        return [library_class(program, ALIASED_CLASSES[form]) or Unresolved()]
    if type(symbol) is Unresolved:
        return [symbol]
    defined, bound = symbol.defined, symbol.bound
    if defined and defined.kind == "class" and form != "Any":
        return [defined]
    if bound and bound.value != NONE and symbol.scope.get(bound.value, v.Subscript):
        return classes_at(program, symbol.scope, bound.value, depth + 1)
    return [Unresolved()]


def _made_bases(program: Program, scope: Scope, head: Id, symbols: Symbols) -> tuple[Scope, ...]:
    """What a framework says of a base that no `class` statement defines."""
    if symbols:
        *earlier, last = symbols  # as after `class Base: ...` and `Base = Base.derive()`
        if type(last) is not Binding or not last.bound:
            return ()
        scope, head = last.scope, last.bound.value
        if earlier and (last.bound.context or not all(getattr(it, "defined", 0) for it in earlier)):
            return ()
    kinds = (v.Call, v.Attr) if scope.module.in_project else (v.Call,)
    if type(scope.get(head, v.Value)) not in kinds:
        return ()
    models = models_in_use(program) if scope.module.in_project else _models_for(program, scope)
    makers = makers_among(models)
    return next(filter(None, (maker.made_bases(program, scope, head) for maker in makers)), ())


def _models_for(program: Program, scope: Scope) -> tuple[Model, ...]:
    """Those of a library's own package, and of the packages that one of its modules builds on."""
    top = scope.module.scope
    imports = top.each(top.body.imports, v.Imported)
    names = (top.name, *(imported.module for _, imported in imports if not imported.level))
    packages = dict.fromkeys(name.partition(".")[0] for name in names)
    found = (model for package in packages for model in models_of(program, package))
    return tuple(dict.fromkeys(found))


def unsubscripted(scope: Scope, value_id: Id) -> Id:
    """`Base` for `Base[T]`, and any other value as it is."""
    subscript = scope.get(value_id, v.Subscript)
    return subscript.base if subscript else value_id


def _is_object(ancestor: Ancestor) -> bool:
    return isinstance(ancestor, Scope) and ancestor.full_name == "builtins.object"


def _linearised(orders: list[list[Ancestor]]) -> list[Ancestor]:
    """The C3 merge. Stubs hold orders that Python would refuse; there the first head is taken."""
    merged: list[Ancestor] = []
    while orders := [order for order in orders if order]:
        heads = (order[0] for order in orders)
        free = (head for head in heads if not any(head in order[1:] for order in orders))
        head = next(free, orders[0][0])
        merged.append(head)
        orders = [[one for one in order if one != head] for order in orders]
    return merged
