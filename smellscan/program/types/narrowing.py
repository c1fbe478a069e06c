"""What a passed test leaves of a type."""

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import ancestor_names, ancestry, is_subclass
from smellscan.program.types.makers import maker_with_root
from smellscan.program.types.members import declaring, member_type
from smellscan.program.types.model import (
    NONE_TYPE,
    Atom,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    NoneValue,
    Type,
    Unknown,
    Why,
    is_known,
    join,
    unknown,
    without_none,
)
from smellscan.program.types.stores import self_stores

_NARROWED = unknown(Why.NARROWED)
_ASKING = ("callable", "issubclass", "getattr")
_GUARDS = ("TypeGuard", "TypeIs")


def narrowed(evaluator: Evaluator, scope: Scope, tested: v.Tested, type_: Type) -> Type:
    """The alternatives that a test lets through. A test that is not understood adds Unknown."""
    left = _Narrowing(evaluator, scope, tested.path).apply(tested.test, tested.holds, type_)
    is_rejoined = tested.exit != NONE and left != type_ and evaluator.type_of(scope, tested.exit)
    return type_ if is_rejoined else left


class _Narrowing:
    def __init__(self, evaluator: Evaluator, scope: Scope, path: str) -> None:
        self.evaluator = evaluator
        self.scope = scope
        self.path = path

    def apply(self, test: Id, holds: bool, type_: Type) -> Type:
        scope = self.scope
        if scope.path(test) == self.path:
            return without_none(type_) if holds else type_
        value = scope.values[scope.origin(test)]
        if type(value) is v.Unary and value.op == "not":
            return self.apply(value.operand, not holds, type_)
        if type(value) is v.Logical:
            if (value.op == "and") != holds:
                return join(self.apply(one, holds, type_) for one in value.operands)
            for operand in value.operands:
                type_ = self.apply(operand, holds, type_)
            return type_
        if type(value) is v.Compare and len(value.ops) == 1:
            return self._compared(value, holds, type_)
        if type(value) is v.Matches and scope.path(value.subject) == self.path:
            if value.classes:
                classes = join(self._classes(one) for one in value.classes)
                # A class pattern can also fail on its arguments, so failing shows nothing.
                return self._instance_test(classes, True, type_) if holds else type_
            return _NARROWED if holds and not value.constants else type_
        return self._called(test, value, holds, type_) if type(value) is v.Call else type_

    def _compared(self, test: v.Compare, holds: bool, type_: Type) -> Type:
        scope = self.scope
        left, right = test.operands
        is_same = (test.ops[0] in ("is", "==", "in")) == holds
        for operand in test.operands:
            call = scope.get(operand, v.Call)
            is_type_call = call is not None and scope.last_name(call.func) in ("type", "getattr")
            if call and is_type_call and self._is_subject(call.args[:1]):
                return type_ if self._is_plain_read(call, type_) else _NARROWED
            if scope.path(operand).startswith(self.path + ".__class__"):
                return _NARROWED
        other = scope.get(right, v.Const)
        if other and isinstance(other.value, bool) and scope.get(left, v.Call):
            return self.apply(left, is_same == other.value, type_)  # `isinstance(...) is False`
        if other and other.value is None and scope.path(left) == self.path:
            return NONE_TYPE if is_same else without_none(type_)
        if other and isinstance(other.value, bool) and scope.path(left) == self.path:
            return join((type_, _NARROWED))  # code that asks expects something else as well
        return type_

    def _called(self, test: Id, call: v.Call, holds: bool, type_: Type) -> Type:
        scope = self.scope
        name = scope.last_name(call.func)
        if not self._is_subject(call.args[:2]) or self._is_plain_read(call, type_):
            return type_
        if name == "isinstance" and len(call.args) == 2:
            return self._instance_test(self._classes(call.args[1]), holds, type_)
        if name == "hasattr" and len(call.args) == 2:
            return join(self._has(atom, scope.literal(call.args[1]), holds) for atom in type_)
        callee = self.evaluator.type_of(scope, call.func)
        if guarded := self._guarded(callee, call):
            return self._instance_test(guarded, True, type_) if holds else type_
        is_plain = name not in _ASKING and all(_is_plain_test(one) for one in callee)
        is_kept = is_plain or self._is_product(test) or self._is_fetched(call, type_)
        return type_ if is_kept else join((type_, _NARROWED))

    def _is_fetched(self, test: v.Call, type_: Type) -> bool:
        """Whether the subject is a row that this function asked for. No predicate changes that."""
        scope, program = self.scope, self.evaluator.program
        given = [one for one in test.args[:2] if scope.path(one) == self.path]
        local = scope.get(given[0], v.Local) if given else None
        if local is None or scope.last_name(test.func) in _ASKING:
            return False
        return all(
            type(atom) is Instance and maker_with_root(program, ancestor_names(program, atom.cls))
            for atom in without_none(type_)
        ) and all(scope.get(scope.origin(at), v.Call) for at in scope.reaching(local.value))

    def _is_product(self, test: Id) -> bool:
        """Whether a name holds what a call made of the subject, and no verdict on it."""
        made = self.scope.origin(test)
        result = self.evaluator.type_of(self.scope, made) if made != test else _NARROWED
        return is_known(result) and not any(
            type(atom) is Instance and atom.cls.full_name == "builtins.bool" for atom in result
        )

    def _is_plain_read(self, call: v.Call, type_: Type) -> bool:
        """`getattr` of what an object of a sure class has asks for a value, not for the class."""
        scope = self.scope
        is_getattr = scope.last_name(call.func) == "getattr"
        name = scope.literal(scope.argument(call, 1)) if is_getattr else None
        return isinstance(name, str) and all(
            type(atom) is Instance and atom.exact and member_type(self.evaluator, atom, name)
            for atom in type_
        )

    def _guarded(self, callee: Type, call: v.Call) -> Type:
        """The classes of which a `TypeGuard` or `TypeIs` function says that its argument is."""
        only = callee[0] if len(callee) == 1 and self._is_subject(call.args[:1]) else None
        if type(only) is not Function or len(only.scopes) > 1:
            return ()
        function = only.scopes[0]
        guard = _guard_of(function)
        if guard == NONE:
            return ()
        declared = annotation_type(self.evaluator.program, function.outer, guard)
        classes = tuple(ClassValue(atom.cls) for atom in declared if type(atom) is Instance)
        # One for a container's items, such as `list[str]`, also changes what is drawn from it.
        items = [item for atom in declared if type(atom) is Instance for item in atom.args]
        has_items = any(map(is_known, items))
        return classes if len(classes) == len(declared) and not has_items else ()

    def _is_subject(self, arguments: list[Id]) -> bool:
        return any(self.scope.path(one) == self.path for one in arguments)

    def _classes(self, value_id: Id) -> Type:
        value = self.scope.values[value_id]
        if type(value) is v.Binary:
            return join((self._classes(value.left), self._classes(value.right)))
        return classes_in(self.evaluator.type_of(self.scope, value_id))

    def _instance_test(self, classes: Type, holds: bool, type_: Type) -> Type:
        program = self.evaluator.program
        known = [one.cls for one in classes if type(one) is ClassValue]

        def passes(atom: Atom) -> bool:
            return type(atom) is Instance and any(
                is_subclass(program, atom.cls, cls) for cls in known
            )

        def could_pass(atom: Atom) -> bool:
            if type(atom) is not Instance:
                return type(atom) is not NoneValue
            return passes(atom) or any(is_subclass(program, cls, atom.cls) for cls in known)

        if not holds:
            rest = tuple(atom for atom in type_ if not passes(atom))
            # Code that asks about a class which the type rules out knows better than the type.
            is_foreseen = not known or any(map(could_pass, type_))
            return (rest or _NARROWED) if is_foreseen else join((rest, _NARROWED))
        kept = tuple(atom for atom in type_ if passes(atom))
        if len(known) == len(classes) and len(kept) == len(without_none(type_)) > 0:
            return kept
        # A value may be of its declared class and of an unrelated one at once.
        both = tuple(
            atom
            for atom in type_
            if type(atom) is Instance
            and not kept
            and not atom.exact
            and atom.cls.module.name != "builtins"
            and not any(is_subclass(program, cls, atom.cls) for cls in known)
        )
        tested = tuple(
            Instance(one.cls) if type(one) is ClassValue else one
            for one in classes
            if type(one) is not ClassValue
            or not any(type(atom) is Instance and atom.cls is one.cls for atom in kept)
        )
        return join((kept, tested, both))

    def _has(self, atom: Atom, name: object, holds: bool) -> Type:
        if type(atom) is Unknown:
            return (atom,)
        if type(atom) is NoneValue or not isinstance(name, str):
            return _NARROWED
        if member_type(self.evaluator, atom, name) is None:
            return _NARROWED if holds else (atom,)
        return (atom,) if holds or self._may_be_unset(atom, name) else _NARROWED

    def _may_be_unset(self, atom: Atom, name: str) -> bool:
        """Whether only a method gives an instance the attribute, and so may not have run yet."""
        program = self.evaluator.program
        if type(atom) is not Instance or atom.is_self:
            return type(atom) is Instance
        return declaring(program, ancestry(program, atom.cls), name)[0] is None and not any(
            store.scope.name == "__init__" and not store.scope.values[store.target].context
            for store in self_stores(program, atom.cls, name)
        )


def classes_in(type_: Type) -> Type:
    """The classes that a value names, as `isinstance` and `except` take them."""
    found: list[Type] = []
    for atom in type_:
        if type(atom) is Instance and atom.fixed:
            found += map(classes_in, atom.args)
        else:
            found.append((atom,) if isinstance(atom, (ClassValue, Unknown)) else _NARROWED)
    return join(found) or _NARROWED


def _guard_of(function: Scope) -> Id:
    """The `X` of a function that is declared to return `TypeGuard[X]` or `TypeIs[X]`."""
    returns = function.outer.get(function.header.returns, v.Subscript)
    return returns.index if returns and function.outer.last_name(returns.base) in _GUARDS else NONE


def _is_plain_test(atom: Atom) -> bool:
    """A function that says nothing about its argument's class."""
    if type(atom) is not Function:
        return False
    first = atom.scopes[0]
    is_guard = _guard_of(first) != NONE
    if first.module.in_project:
        return not is_guard and not first.module.is_stub and not _may_ask_class(first)
    is_declared = first.module.is_stub and first.header.returns != NONE
    return is_declared and not is_guard and first.module.name not in ("inspect", "dataclasses")


def _may_ask_class(function: Scope) -> bool:
    """Whether a function hands a parameter to any call, catches a failure, or reads a class."""
    for _, call in function.calls():
        if any(function.get(function.origin(one), v.Param) for one in function.arguments(call)):
            return True
    reads = function.each(function.body.reads, v.Attr)
    return (
        function.is_placeholder
        or any(statement.kind in ("try", "match") for statement in function.body.statements)
        or any(read.name == "__class__" for _, read in reads)
    )
