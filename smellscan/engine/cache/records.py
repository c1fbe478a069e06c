"""What a scan remembers. It is plain data, so an idle scan needs no rule and no facts."""

from msgspec import Struct

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.core.result import Suppression
from smellscan.core.rule_info import RuleInfo
from smellscan.core.versions import Version
from smellscan.environment.model import BrokenPin

# The rules that the engine itself reports.
LOOSENED_GATE = "loosened-gate"
SYNTAX_ERROR = "syntax-error"
UNCHECKED_CODE = "unchecked-code"
UNUSED_SUPPRESSION = "unused-suppression"


# These stand for a path among the checks.
PROJECT = ""  # what belongs to no one file
PASSED_OVER = "/"  # all the inputs that a rule did not read, as one


class Plan(Struct, frozen=True, array_like=True):
    """Enough of a rule to tell, without importing it, whether it has work to do."""

    module: str  # empty for a plug-in's
    family: str
    methods: tuple[str, ...]  # those of its kinds that it defines
    suffixes: tuple[str, ...]
    checks_tests: bool


class Selection(Struct, frozen=True):
    """The rules that the settings turn on, and the names that a comment may use."""

    active: tuple[RuleInfo, ...]
    off: tuple[str, ...]  # those that run by default, and are turned off
    levels: dict[str, Level]  # of the rules that the settings give one
    families: dict[str, str]  # every known rule's family
    change_only: frozenset[str]  # rules that run only when a change is scanned
    judged: frozenset[str]  # rules and families whose suppressions can be called unused
    plans: dict[str, Plan]  # of the rules that run
    suffixes: tuple[str, ...]  # of the inputs of every known rule
    failures: tuple[str, ...] = ()  # rules that could not be loaded


class Outcome(Struct, kw_only=True, omit_defaults=True):
    """What came of running rules on one file, or one rule on the project."""

    findings: tuple[Finding, ...] = ()
    exemptions: tuple[Exemption, ...] = ()
    failures: tuple[str, ...] = ()
    unfinished: tuple[str, ...] = ()  # rules that failed, hit a limit or went stale


class Summary(Outcome, kw_only=True):
    """What one file says about itself."""

    line_count: int = 0
    has_facts: bool = True
    is_generated: bool = False
    left_out: str = ""  # why a notebook is not to be checked
    suppressions: tuple[Suppression, ...] = ()


class Check(Outcome, kw_only=True):
    """The outcome of one program rule on the project, an input, a module or a section of one."""

    mask: bytes = b""  # what it consulted, unless that is in `State.consulted`
    has_read_input: bool = False  # the one that it was given


class Consulted(Struct, frozen=True, array_like=True):
    """The `staleness.Masks` of some rules on one module."""

    union: bytes
    masks: bytes


class FileRecord(Struct, frozen=True, array_like=True):
    """One Python file, or one input."""

    version: Version
    summary: Summary
    is_reported: bool


class State(Struct, kw_only=True):
    """The results for one snapshot.

    A file that is not in `checks` has yet to be checked. In one that is, a check that is missing
    found nothing, and an unfinished one has to be run again.

    An *input* is a file in another language that rules check, such as a template. There, a rule
    that is missing is accounted for under PASSED_OVER.
    """

    key: str  # of the code, the settings and the environment
    selection: Selection
    revision: str = ""  # the commit, if the snapshot is one
    listed: list[str] = []
    files: dict[str, FileRecord] = {}
    inputs: frozenset[str] = frozenset()  # the project's own: not ignored, excluded or vendored
    input_records: dict[str, FileRecord] = {}  # of those that rules have read or reported on
    others: dict[str, Version] = {}  # files of other kinds that rules have read
    libraries: dict[bytes, Version] = {}  # the installed files that rules have consulted
    checks: dict[str, dict[str, Check]] = {}  # by path, then by rule or `staleness.job_name`
    consulted: dict[str, dict[str, Consulted]] = {}  # for modules in `checks`: by path, then lane
    summaries: dict[str, tuple[bytes, bytes | None]] = {}  # a digest, and a mask; None if stale
    keys: dict[int, bytes] = {}  # the `KeyIndex` of `files`, if one has been made
    broken_pins: tuple[BrokenPin, ...] = ()  # every check rests on these
    is_complete: bool = False

    def records(self) -> dict[str, FileRecord]:
        """Of Python files and of inputs."""
        return self.files | self.input_records

    def has_checked(self, path: str) -> bool:
        """Whether a rule has read an input in order to check it."""
        return any(check.has_read_input for check in self.checks.get(path, {}).values())
