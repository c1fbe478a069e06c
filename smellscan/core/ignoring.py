"""Which files draw no findings: those that the settings exclude, and ignored ones outside git."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

from smellscan.core.errors import UsageError

# A rule's verdict on a path: ignored, brought back by a `!` pattern, or not mentioned.
_Verdict = Callable[[str], bool | None]


def matching_ignore_files(paths: Iterable[str], contents: dict[str, bytes]) -> list[str]:
    """Those of `paths` that some `.gitignore` files match, where git cannot be asked."""
    patterns = {
        "/" + path[: path.rfind("/") + 1]: data.decode("utf-8-sig", "replace").splitlines()
        for path, data in contents.items()
    }
    matcher = _Matcher(patterns)
    return [path for path in paths if matcher.matches("/" + path)]


def glob_matcher(globs: Sequence[str], setting: str) -> Callable[[str], bool]:
    """Tests a path in the project against globs in the syntax of `.gitignore`."""
    if not globs:
        return lambda path: False
    patterns = ["/" + glob[2:] if glob.startswith("./") else glob for glob in globs]
    for glob, pattern in zip(globs, patterns, strict=True):
        if _compiled(pattern) is None:
            raise UsageError(f"{setting}: {glob!r} is not a valid glob")
    matcher = _Matcher({"/": patterns})
    return lambda path: matcher.matches("/" + path)


class _Matcher:
    """Git's rules: the nearest file's last match wins, and nothing escapes an ignored folder."""

    def __init__(self, patterns: dict[str, list[str]]) -> None:
        self._verdicts = [(one, _verdict(patterns[one])) for one in sorted(patterns, reverse=True)]
        self._folders: dict[str, bool] = {}

    def matches(self, path: str) -> bool:
        """`path` is absolute. A folder's ends with a slash."""
        parent = path[: path.rfind("/", 0, -1) + 1]
        if parent and parent not in self._folders:
            self._folders[parent] = self.matches(parent)
        if parent and self._folders[parent]:
            return True
        for folder, verdict in self._verdicts:
            if parent.startswith(folder) and (answer := verdict(path[len(folder) :])) is not None:
                return answer
        return False


def _verdict(patterns: Collection[str]) -> _Verdict:
    rules = [
        (pattern.rstrip().endswith("/"), *rule)
        for pattern in patterns
        if (rule := _compiled(pattern))
    ]

    def verdict(path: str) -> bool | None:
        for is_for_folders, regex, ignores in reversed(rules):
            subject = path if is_for_folders else path.rstrip("/")
            for match in regex.finditer(subject):
                # A match that stops short is about a parent folder, which has had its own verdict.
                if match.lastgroup is None or match.end(match.lastgroup) >= len(subject):
                    return ignores
        return None

    return verdict


def _compiled(pattern: str) -> tuple[re.Pattern[str], bool] | None:
    from pathspec import GitIgnoreSpec

    try:
        parsed = GitIgnoreSpec.from_lines([pattern], backend="simple").patterns
    except (ValueError, re.error):
        return None
    for one in parsed:
        if one.regex is not None and one.include is not None:
            return one.regex, one.include
    return None
