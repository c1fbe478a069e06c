"""The fields of a template for `%` or a log call."""

import re

from smellscan.core.patterns import regex

_FIELD = regex(
    r"%(?:\((?P<key>[^)]*)\))?[-#0 +]*[\d*]*(?:\.[\d*]*)?[hlL]?(?P<type>[abcdeEfFgGiorsuxX%])"
)


def printf_fields(template: str) -> list[re.Match[str]]:
    """Each field that takes a value, with the groups `key` and `type`. `%%` is text."""
    return [field for field in _FIELD.finditer(template) if field["type"] != "%"]
