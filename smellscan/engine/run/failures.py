"""Keeps one rule's crash from costing the rest of a scan."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from smellscan.core.errors import UsageError
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding
from smellscan.engine.cache.records import Outcome
from smellscan.engine.findings.gaps import stopped, stopped_everywhere

OutcomeT = TypeVar("OutcomeT", bound=Outcome)


def describe_failure(what: str, error: BaseException) -> str:
    """One line, unless SMELLSCAN_TRACEBACK asks for more."""
    text = f"{what}: {type(error).__name__}: {' '.join(str(error).split())}".removesuffix(": ")
    if os.environ.get("SMELLSCAN_TRACEBACK"):
        from traceback import format_exception

        text += "\n" + "".join(format_exception(error)).rstrip()
    return text.encode(errors="replace").decode()


class Collector:
    """Gathers what rules report about one file, or about the project."""

    def __init__(self, path: str = "", *, subject: str = "the project") -> None:
        self._path = path
        self._subject = path or subject
        self.findings: list[Finding] = []
        self.exemptions: list[Exemption] = []
        self.failures: list[str] = []
        self.unfinished: list[str] = []

    def run(
        self, rule: str, check: Callable[..., Iterable[Finding | Exemption] | None], *args: Any
    ) -> None:
        """Keep what `check(*args)` yields, up to the point where it fails."""
        if rule in self.unfinished:
            return
        try:
            for finding in check(*args) or ():
                if type(finding) is Exemption:
                    self.exemptions.append(finding)
                    continue
                # A malformed finding should fail here, under its rule's name, not in the cache.
                data = msgspec.msgpack.encode(finding)
                self.findings.append(msgspec.msgpack.decode(data, type=Finding))
        except UsageError:
            raise
        except RecursionError:
            self.unfinished.append(rule)
            self.note_stop(rule, "the code is nested too deeply")
        except Exception as error:
            self.unfinished.append(rule)
            self.failures.append(describe_failure(f"rule {rule} failed on {self._subject}", error))

    def note_stop(self, rule: str, cause: str) -> None:
        """Record that a rule left part of its job undone."""
        path = self._path
        self.findings.append(
            stopped(path, rule, cause) if path else stopped_everywhere(rule, cause)
        )

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to keep."""
        return not (self.findings or self.exemptions or self.unfinished)

    def outcome(self, shape: type[OutcomeT], **fields: Any) -> OutcomeT:
        """What was gathered, as a record."""
        return shape(
            findings=tuple(self.findings),
            exemptions=tuple(self.exemptions),
            failures=tuple(self.failures),
            unfinished=tuple(self.unfinished),
            **fields,
        )
