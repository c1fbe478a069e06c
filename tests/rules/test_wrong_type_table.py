"""What the table says that the standard library refuses, the interpreter refuses."""

import asyncio
import builtins
import pkgutil
from copy import copy

import pytest

from smellscan.core.errors import UsageError
from smellscan.core.knowledge import Knowledge
from smellscan.rules.api._misfits.needs import SAMPLES, ArgumentsTable

TABLE = Knowledge({}).load(ArgumentsTable)
# Given the value under test, and whatever else it takes to get as far as that.
CALLS = {
    "builtins.str.join": lambda function, value: function("", value),
    "builtins.range": lambda function, value: function(value, value),
    "os.path.join": lambda function, value: function(value, value),
    "datetime.datetime.strptime": lambda function, value: function(value, "%Y"),
    "json.dump": lambda function, value: function(value, None),
    "asyncio.create_task": lambda function, value: asyncio.run(in_loop(function, value)),
}
STANDARD = [name for name, needs in TABLE.calls.items() if "0" in needs]


async def in_loop(function, value):
    function(value)


def is_refused(need, name, sample):
    family = [f"{cls.__module__}.{cls.__name__}" for cls in type(sample).__mro__]
    has_method = any(hasattr(type(sample), method) for method in need.methods)
    is_met = has_method or not set(family).isdisjoint(need.classes)
    return name in need.refuses or (bool(need.classes or need.methods) and not is_met)


@pytest.mark.parametrize("name", STANDARD)
def test_refused_samples_raise(name):
    function, need = pkgutil.resolve_name(name), TABLE.needs[TABLE.calls[name]["0"]]
    call = CALLS.get(name, lambda function, value: function(value))
    refused = [sample for cls, sample in SAMPLES.items() if is_refused(need, cls, sample)]
    assert refused
    # `asyncio.run` raised ValueError for a value that is no coroutine, until Python 3.14.
    raised = (TypeError, ValueError) if name == "asyncio.run" else getattr(builtins, need.raises)
    for sample in refused:
        with pytest.raises(raised):
            call(function, copy(sample))


def test_unknown_need_is_refused():
    extension = {"arguments": {"calls": {"bus.publish": {"payload": "jsn"}}}}
    with pytest.raises(UsageError, match=r"knowledge\.arguments: `jsn` is not among"):
        Knowledge(extension).load(ArgumentsTable)
