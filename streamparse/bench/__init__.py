"""Check parsers of Claude's stream against known answers, then compare their speed."""

from ._contestants import Contestant, built_in
from ._race import Report, Result, compare
from ._workloads import Workload, from_file, synthetic

__all__ = [
    "Contestant",
    "Report",
    "Result",
    "Workload",
    "built_in",
    "compare",
    "from_file",
    "synthetic",
]
