"""Exit codes beyond 0 (nothing to report) and 1 (findings)."""

FAILED = 2
INTERRUPTED = 130
# Coding agents take 2 for "block", which a failure of the hook itself must never do.
HOOK_FAILED = 1
