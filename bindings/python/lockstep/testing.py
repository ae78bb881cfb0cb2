"""For pytest and unittest."""

from typing import Any

from lockstep.checks import Report, check
from lockstep.options import Source


def assert_agree(module: Source, **keywords: Any) -> Report:
    """Runs `lockstep.check`, and fails with its report unless the verdict is "agree"."""
    __tracebackhide__ = True
    report = check(module, **keywords)
    if not report:
        raise AssertionError(report.text)
    return report
