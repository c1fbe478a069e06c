"""The results of calling, constructing, iterating, awaiting, indexing and of operators."""

from smellscan.facts.values import NONE
from smellscan.program.names.resolution import defined_scopes, library_class
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.actuals import NO_ARGUMENTS, Actuals, ImpliedArguments
from smellscan.program.types.annotations import (
    ANY,
    annotation_type,
    instance_of,
    solution_for,
    type_parameters,
)
from smellscan.program.types.classes import (
    TYPING_MODULES,
    ancestor_names,
    ancestry,
    is_subclass,
    is_typed_dict,
    known_ancestors,
    metaclass,
)
from smellscan.program.types.members import declaring, member_type
from smellscan.program.types.model import (
    NONE_TYPE,
    Atom,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Modelled,
    Returning,
    Type,
    Unknown,
    Why,
    is_known,
    join,
    unknown,
    variables,
    without_none,
)
from smellscan.program.types.results import (
    COROUTINE,
    applicable,
    fits,
    function_result,
    overloads,
    solved,
)

_OTHER = unknown(Why.OTHER)
_DYNAMIC = unknown(Why.DYNAMIC)
# Their functions call their argument's own method, whatever result they declare.
_DELEGATING_MODULES = ("numpy._core.fromnumeric", "numpy.core.fromnumeric")
_OPERATOR_METHODS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "@": "matmul", "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor",
}  # fmt: skip
# Their first overloads take items of one type, and overloads are not told apart by items.
_MERGING = {
    ("builtins.tuple", "+"), ("builtins.list", "+"), ("builtins.dict", "|"),
}  # fmt: skip
_REPEATING = {"builtins.list", "builtins.int"}


def call_result(evaluator: Evaluator, callee: Type, actuals: Actuals) -> Type:
    """The type of a call."""
    if len(callee) == 1:
        return _call(evaluator, callee[0], actuals)
    return join(_call(evaluator, atom, actuals) for atom in _usable(callee))


def method_result(evaluator: Evaluator, owner: Type, name: str, *arguments: Type) -> Type:
    """The type of `owner.name(*arguments)`, for a method that an operation implies."""
    actuals = ImpliedArguments(*arguments) if arguments else NO_ARGUMENTS
    return join(_method(evaluator, atom, name, actuals) for atom in _usable(owner))


def element_type(evaluator: Evaluator, iterable: Type, *, is_async: bool = False) -> Type:
    """What a loop over something draws."""
    if is_async:
        iterator = method_result(evaluator, iterable, "__aiter__")
        return awaited_type(evaluator, method_result(evaluator, iterator, "__anext__"))
    found = join(_element(evaluator, atom) for atom in _usable(iterable))
    return tuple(Unknown(Why.ELEMENT) if atom == ANY[0] else atom for atom in found) or _OTHER


def awaited_type(evaluator: Evaluator, awaitable: Type) -> Type:
    """What `await` gives."""
    return join(_awaited(evaluator, atom) for atom in _usable(awaitable))


def item_type(evaluator: Evaluator, container: Type, index: Type) -> Type:
    """The type of `container[index]`."""
    position = index[0].literal if len(index) == 1 and type(index[0]) is Instance else None
    types: list[Type] = []
    for atom in _usable(container):
        if type(atom) is ClassValue:
            is_plain = metaclass(evaluator.program, atom.cls) is None
            types.append((atom,) if is_plain else _DYNAMIC)
        elif type(atom) is Instance and atom.fixed and isinstance(position, int):
            types.append(fixed_item(atom, position))
        elif type(atom) is Instance and atom.args == (NONE_TYPE,) and not is_known(index):
            types.append(ANY)  # else only the overload for a slice would be left to go by
        else:
            types.append(_method(evaluator, atom, "__getitem__", ImpliedArguments(index)))
    return tuple(Unknown(Why.ELEMENT) if atom == ANY[0] else atom for atom in join(types))


def fixed_item(atom: Instance, position: int) -> Type:
    """One item of a tuple whose items are known."""
    return atom.args[position] if -len(atom.args) <= position < len(atom.args) else _OTHER


def operator_type(
    evaluator: Evaluator, operator: str, left: Type, right: Type, *, in_place: bool
) -> Type:
    """The type of `left operator right`, or of `left operator= right`."""
    own = f"__i{_OPERATOR_METHODS[operator]}__"
    if in_place and any(type(one) is Instance and member_type(evaluator, one, own) for one in left):
        return method_result(evaluator, left, own, right)
    lefts, rights = _usable(left), _usable(right)
    if len(lefts) * len(rights) > 6:
        return _OTHER
    return join(_operate(evaluator, operator, one, other) for one in lefts for other in rights)


def _usable(type_: Type) -> Type:
    return without_none(type_) or unknown(Why.NONE)


def _call(evaluator: Evaluator, atom: Atom, actuals: Actuals) -> Type:
    if type(atom) is Function:
        result = function_result(evaluator, atom, actuals)
        is_delegating = atom.scopes[0].module.name in _DELEGATING_MODULES
        return join((result, _OTHER)) if is_delegating and _is_foreign(atom, actuals) else result
    if type(atom) is ClassValue:
        return _constructed(evaluator, atom, actuals)
    if type(atom) is Unknown:
        return (atom,)
    if type(atom) is Returning:
        return atom.result or _OTHER
    if isinstance(atom, Modelled):
        return atom.call(evaluator.program, actuals)
    return _method(evaluator, atom, "__call__", actuals)


def _is_foreign(function: Function, actuals: Actuals) -> bool:
    """Whether the first argument may be of a class from some other package."""
    own = ("builtins", function.scopes[0].module.name.partition(".")[0])
    return not all(
        type(atom) is Instance and atom.cls.module.name.partition(".")[0] in own
        for atom in actuals.given(0, "a") or ANY
    )


def _method(evaluator: Evaluator, atom: Atom, name: str, actuals: Actuals) -> Type:
    if type(atom) is Unknown:
        return (atom,)
    if type(atom) is not Instance:
        return _OTHER
    if type(actuals) is ImpliedArguments and atom.cls.module.name == "builtins":
        return _builtin_method(evaluator.root, atom, name, *actuals.by_position())
    return _called_method(evaluator, atom, name, actuals)


@query(on_cycle=unknown(Why.RECURSIVE))
def _builtin_method(evaluator: Evaluator, atom: Instance, name: str, *arguments: Type) -> Type:
    """Loops and subscripts come to a few combinations of types, again and again."""
    return _called_method(evaluator, atom, name, ImpliedArguments(*arguments))


def _called_method(evaluator: Evaluator, atom: Instance, name: str, actuals: Actuals) -> Type:
    methods = member_type(evaluator, atom, name)
    if not methods:
        return _OTHER
    return join(
        function_result(evaluator, one, actuals) if type(one) is Function else _OTHER
        for one in methods
    )


def _constructed(evaluator: Evaluator, atom: ClassValue, actuals: Actuals) -> Type:
    program, cls = evaluator.program, atom.cls
    if cls.module.name in TYPING_MODULES or "builtins.type" in ancestor_names(program, cls):
        return _DYNAMIC
    if is_typed_dict(program, cls):
        return instance_of(program, "builtins.dict", exact=True)
    meta = metaclass(program, cls)
    if "enum.Enum" in ancestor_names(program, cls):
        return (Instance(cls, exact=atom.exact),) if actuals.count == 1 else _DYNAMIC
    if meta is not None and not _calls_plainly(evaluator, meta):
        return _DYNAMIC
    owner, symbols = declaring(program, known_ancestors(program, cls), "__new__")
    makers = defined_scopes(symbols)
    is_own_maker = isinstance(owner, Scope) and owner.full_name != "builtins.object"
    if is_own_maker and not all(map(_makes_own_class, makers)):
        declared = all(one.header.returns != NONE for one in makers) and makers
        maker = Function(tuple(makers), atom, True)
        return function_result(evaluator, maker, actuals) if declared else _DYNAMIC
    # `__new__` may pick a subclass, as that of Path does.
    exact = atom.exact and (not is_own_maker or cls.module.name == "builtins")
    args = atom.args or _solved_arguments(evaluator, cls, makers if is_own_maker else [], actuals)
    return (Instance(cls, args, exact, is_self=atom.is_self),)


def _calls_plainly(evaluator: Evaluator, meta: object) -> bool:
    if not isinstance(meta, Scope):
        return False
    owner, _ = declaring(evaluator.program, ancestry(evaluator.program, meta), "__call__")
    return isinstance(owner, Scope) and owner.module.is_stub


def _makes_own_class(maker: Scope) -> bool:
    """Whether a `__new__` gives an instance of the class that it is called on."""
    if maker.header.returns != NONE:
        return maker.outer.last_name(maker.header.returns) in ("Self", maker.outer.name) or (
            maker.outer.literal(maker.header.returns) == maker.outer.name
        )
    # It returns what another `__new__` makes, at once or from where it has kept that.
    made = {number for number, _ in maker.calls_named("__new__")}
    kept = {maker.path(one.target) for one in maker.body.stores if maker.origin(one.value) in made}
    returned = (maker.origin(one) for one in maker.body.returns)
    return all(one in made or maker.path(one) in kept - {""} for one in returned)


def _solved_arguments(
    evaluator: Evaluator, cls: Scope, makers: list[Scope], actuals: Actuals
) -> tuple[Type, ...]:
    """The type arguments of a generic class, from what its constructor is given."""
    program = evaluator.program
    names = type_parameters(program, cls) if actuals.count else ()
    if not names:
        return ()
    scopes = defined_scopes(declaring(program, [cls], "__init__")[1]) or makers
    if not scopes or scopes[0].owner is not cls:
        return ()
    constructor = Function(tuple(scopes), None, True)
    chosen = applicable(program, constructor, actuals)
    solutions = [
        solved(program, one, constructor, actuals, set(names)) | _fixed_by_self(program, one, names)
        for one in chosen
    ]
    return tuple(join(one.get(name, ANY) for one in solutions) or ANY for name in names)


def _fixed_by_self(program: Program, constructor: Scope, names: tuple[str, ...]) -> dict[str, Type]:
    """What `def __init__(self: Maker[Session])` says of the type variables."""
    first = constructor.header.parameters[:1] if constructor.name == "__init__" else []
    if not first or first[0].annotation == NONE or constructor.module.name == "builtins":
        return {}  # `dict(a=1)` may get other keys later
    return {
        name: argument
        for atom in annotation_type(program, constructor.outer, first[0].annotation)
        if type(atom) is Instance and atom.cls is constructor.owner
        for name, argument in zip(names, atom.args, strict=False)
        if not any(variables(argument))
    }


def _element(evaluator: Evaluator, atom: Atom) -> Type:
    if type(atom) is Instance and atom.fixed:
        return join(atom.args)
    if type(atom) is Instance and atom.cls.full_name in ("builtins.list", "builtins.set"):
        return atom.args[0] if atom.args else ANY
    if isinstance(atom, Modelled):
        return atom.element(evaluator.program)
    if type(atom) is ClassValue:
        is_enum = "enum.Enum" in ancestor_names(evaluator.program, atom.cls)
        return (Instance(atom.cls, exact=atom.exact),) if is_enum else _OTHER
    return method_result(evaluator, _method(evaluator, atom, "__iter__", NO_ARGUMENTS), "__next__")


def _awaited(evaluator: Evaluator, atom: Atom) -> Type:
    if type(atom) is not Instance:
        return (atom,) if type(atom) is Unknown else _OTHER
    program = evaluator.program
    if atom.cls.full_name == COROUTINE and atom.args:
        return atom.args[-1]
    awaitable = library_class(program, "typing.Awaitable")
    if awaitable and is_subclass(program, atom.cls, awaitable):
        return join(solution_for(program, atom, awaitable).values()) or ANY
    generators = _method(evaluator, atom, "__await__", NO_ARGUMENTS)
    return join(
        one.args[2] if type(one) is Instance and len(one.args) == 3 else _OTHER
        for one in generators
    )


def _operate(evaluator: Evaluator, operator: str, left: Atom, right: Atom) -> Type:
    program = evaluator.program
    if type(left) is not Instance:
        return (Unknown(left.why),) if type(left) is Unknown else _OTHER
    names = ancestor_names(program, left.cls)
    if left.cls.full_name == "builtins.str" and operator == "%":
        return instance_of(program, "builtins.str")
    if "pathlib.PurePath" in names and operator == "/":
        return (Instance(left.cls, exact=left.exact),)
    if type(right) is not Instance:
        # The other operand, an array say, may decide the result.
        return (Unknown(right.why),) if type(right) is Unknown else _OTHER
    if operator == "*" and {left.cls.full_name, right.cls.full_name} == _REPEATING:
        return instance_of(program, "builtins.list", exact=True)  # of placeholders for other items
    if left.cls is right.cls and (left.cls.full_name, operator) in _MERGING:
        return (_merged(left, right),)
    if left.cls.module.name == right.cls.module.name == "builtins":
        return _builtin_operator(evaluator.root, operator, left, right)
    return _by_methods(evaluator, operator, left, right)


@query(on_cycle=unknown(Why.RECURSIVE))
def _builtin_operator(evaluator: Evaluator, operator: str, left: Instance, right: Instance) -> Type:
    return _by_methods(evaluator, operator, left, right)


def _by_methods(evaluator: Evaluator, operator: str, left: Instance, right: Instance) -> Type:
    program, method = evaluator.program, _OPERATOR_METHODS[operator]
    attempts = [(left, f"__{method}__", right), (right, f"__r{method}__", left)]
    if left.cls.module.name == "builtins" and right.cls.module.name != "builtins":
        attempts.reverse()
    for owner, name, operand in attempts:
        actuals = ImpliedArguments((operand,))
        for function in member_type(evaluator, owner, name) or ():
            if type(function) is not Function:
                return _OTHER
            if any(
                fits(program, one, function, actuals) is not False for one in overloads(function)
            ):
                result = function_result(evaluator, function, actuals)
                return result if is_known(result) else _OTHER
    return _OTHER


def _merged(left: Instance, right: Instance) -> Instance:
    """A container with the items of two others."""
    if left.fixed and right.fixed:
        return Instance(left.cls, left.args + right.args, exact=True, fixed=True)
    if not (left.args and right.args):
        return Instance(left.cls)
    lefts, rights = ((join(one.args),) if one.fixed else one.args for one in (left, right))
    return Instance(left.cls, tuple(map(join, zip(lefts, rights, strict=False))))
