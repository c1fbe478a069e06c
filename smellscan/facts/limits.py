"""How large and how deeply nested a file may be."""

import re

MAX_FILE_SIZE = 5_000_000

# libcst recurses in native code, so it crashes where Python would raise. With 8 MB of stack it
# survives twice this budget.
_NESTING_BUDGET = 2_500
_BRACKET_COST = 10

_SYMBOL = r"[-+*/%@&|^~.()\[\]{},;\n]|<<|>>|\b(?:and|or|not|if|elif|lambda|await|for)\b"
STRING = (
    r'"""(?:[^\\]|\\.)*?"""|'
    r"'''(?:[^\\]|\\.)*?'''|"
    r'"(?:[^\\"\n]|\\.)*"|'
    r"'(?:[^\\'\n]|\\.)*'"
)
_CODE_TOKEN = rf"(?s)\\\n|#[^\n]*|(?:\b(?i:[ft]r?|r[ft]))?(?:{STRING})|{_SYMBOL}"


class LimitError(RecursionError):
    """A file is past a limit of the analysis. The message says which, and starts with "it"."""


def check_size(text: str) -> None:
    """Raise LimitError for a file that is too large to analyse."""
    if len(text) > MAX_FILE_SIZE:
        raise LimitError(f"it is larger than {MAX_FILE_SIZE // 1_000_000} MB")


def is_safe_for_libcst(text: str) -> bool:
    """Whether a text, which need not be valid, is shallow enough to give to libcst."""
    return _fits(text, _CODE_TOKEN, _NESTING_BUDGET)


def _fits(text: str, pattern: str, budget: int) -> bool:
    """Each operator in a chain, each `elif` and each open bracket is one level of recursion."""
    depth = 0
    starts = [0]  # the depth just inside each open bracket
    chains: dict[int, int] = {}  # the `elif`s so far, by indentation
    for match in re.finditer(pattern, text):
        token = match[0]
        if token in "([{":
            depth += _BRACKET_COST
            starts.append(depth)
        elif token in ")]}":
            depth = starts.pop() - _BRACKET_COST + 1 if len(starts) > 1 else depth
        elif token in ",;" or (token == "\n" and len(starts) == 1):
            depth = starts[-1]
        elif token[0] not in "#\\\n":
            if token == "elif" or (token == "if" and not depth):
                _count_branch(chains, text, match)
            depth += 1
            is_formatted = token[-1] in "'\"" and token[0].isalpha()
            if is_formatted and not _fits(token, _SYMBOL, budget - depth):
                return False
        if depth + sum(chains.values()) > budget:
            return False
    return True


def _count_branch(chains: dict[int, int], text: str, keyword: re.Match[str]) -> None:
    before = text[text.rfind("\n", 0, keyword.start()) + 1 : keyword.start()]
    if not before.strip():
        indent = len(before)
        length = chains.get(indent, 0) + 1 if keyword[0] == "elif" else 0
        for closed in [other for other in chains if other > indent]:
            del chains[closed]
        chains[indent] = length
