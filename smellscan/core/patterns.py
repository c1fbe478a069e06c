"""Regular expressions that are compiled on first use. A scan uses few of the rules' hundreds."""

import re
from typing import Any, AnyStr, cast


class Deferred:
    """Stands in for a pattern where its methods are called. `re`'s own functions refuse it."""

    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, found)
        return found


def regex(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile`, for the top level of a module."""
    return cast("re.Pattern[AnyStr]", Deferred(source, flags))
