"""Check parsers of Claude's stream against known answers, then compare their speed."""

from ._command import Command
from ._contestants import AsyncContestant, Contestant, built_in
from ._race import compare
from ._report import Mark, Report, Result, Score
from ._workloads import Workload, from_file, synthetic

__all__ = [
    "AsyncContestant",
    "Command",
    "Contestant",
    "Mark",
    "Report",
    "Result",
    "Score",
    "Workload",
    "built_in",
    "compare",
    "from_file",
    "synthetic",
]
