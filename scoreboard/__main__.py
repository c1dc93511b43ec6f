"""Runs the comparison, and rewrites the page's tables and its chart."""

import re
import subprocess
import sys

from streamparse import bench
from streamparse.bench._workloads import named

from .chart import chart
from .entrants import CONTESTANTS, ROOT, versions
from .rows import WORKLOADS, rows
from .tables import tables

GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)

node = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout
setting = versions() | {"Node": node.strip()}
workloads = [named(name) for name in WORKLOADS]
report = bench.compare(
    CONTESTANTS,
    workloads,
    rounds=5,
    on_progress=lambda name: print(name, file=sys.stderr),
    timeout=30,
    profile=False,
)
found = rows(report, workloads)
text = tables(found, report, setting)
page = ROOT / "docs/topics/scoreboard.md"
page.write_text(GENERATED.sub(lambda _: text, page.read_text("utf-8")), "utf-8")
(ROOT / "docs/images/scoreboard.svg").write_text(chart(found, len(report.awkward)), "utf-8")
print(text)
