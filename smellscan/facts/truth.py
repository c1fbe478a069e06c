"""`not`, `and` and `or`, over tests whose outcome may be unknown (None)."""

from collections.abc import Callable

from smellscan.facts.values import Id, Logical, Unary


def joint_truth(test: Unary | Logical, truth: Callable[[Id], bool | None]) -> bool | None:
    """What a test comes to, given a way to decide its operands."""
    if isinstance(test, Unary):
        inner = truth(test.operand) if test.op == "not" else None
        return None if inner is None else not inner
    outcomes, decisive = list(map(truth, test.operands)), test.op == "or"
    return decisive if decisive in outcomes else None if None in outcomes else not decisive
