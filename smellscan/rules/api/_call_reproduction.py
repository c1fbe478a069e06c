"""One line of Python that shows a call's arguments failing to bind, and calls nothing else."""

from smellscan.facts.values import NONE
from smellscan.program.calls.signatures import NAMED
from smellscan.program.store.scope import Scope
from smellscan.rules.api._calls.binding import Fault, Problem, Shape


def reproduction(problem: Problem, shape: Shape) -> str:
    """Empty unless Python can give the signature, and that signature itself refuses the call."""
    signature = problem.signature
    function = signature.scope
    is_bound_by_python = not (problem.check or problem.reason or signature.maker)
    if not is_bound_by_python or not _is_importable(function):
        return ""
    if problem.chain and problem.fault is Fault.UNEXPECTED:
        own = signature.parameters[signature.implicit :]
        required = [one.name for one in own if one.default == NONE and one.kind in NAMED]
        shape = Shape(0, (*required, *problem.names))
    elif problem.chain or shape.has_star or shape.has_double_star:
        return ""
    arguments = ["None"] * (shape.count + signature.implicit)
    arguments += [f"{name}=None" for name in shape.keywords]
    return (
        f"import inspect; from {function.module.name} import {function.qualname.split('.')[0]}; "
        f"inspect.signature({function.qualname}).bind({', '.join(arguments)})"
    )


def _is_importable(scope: Scope) -> bool:
    """Whether a library's function is what its dotted name gives, undecorated."""
    module = scope.module
    if module.in_project or module.is_stub or scope.decorator_names:
        return False
    while scope.parent:
        outer = scope.outer
        is_only = len(outer.body.bindings.get(scope.name, ())) == 1
        if outer.kind == "function" or not is_only or outer.values[scope.header.value].context:
            return False
        scope = outer
    # A compiled accelerator that is imported with a star may have no signature to ask for.
    return not any(getattr(scope.values[one], "name", "") == "*" for one in scope.body.imports)
