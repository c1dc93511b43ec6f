"""`streamparse lint`."""

import sys
from argparse import Namespace
from collections import Counter
from contextlib import suppress

from .._decoding import strict_json
from .._model.wire import plain
from ..lint._files import check_file
from ..lint._findings import Finding, Tally
from ..lint._sources import is_on_disk
from . import _streams
from ._inputs import shown_name
from ._output import complain, reason, write_json


def lint(arguments: Namespace) -> int:
    tallies, status = [], 0
    for name in arguments.files:
        tally = Tally(shown_name(name))
        try:
            if name == "-":
                check_file(sys.stdin.buffer, tally, is_on_disk(sys.stdin))
            else:
                with open(name, "rb") as file:  # it may be a pipe too, as from `<(curl ...)`
                    check_file(file, tally, is_on_disk(file))
        except (OSError, ImportError) as error:
            complain(shown_name(name), reason(error))
            status = 1
        else:
            tallies.append(tally)
    findings = [finding for tally in tallies for finding in tally.findings]
    # A reader that leaves early, such as `head`, must not turn an error into a success.
    with suppress(BrokenPipeError):
        if arguments.json:
            write_json(b"".join(strict_json.encode(plain(found)) + b"\n" for found in findings))
        elif tallies:
            print(*findings, _summary(tallies, findings), sep="\n\n", flush=True)
    _streams.settle(sys.stdout)
    return status or int(any(found.severity == "error" for found in findings))


def _summary(tallies: list[Tally], findings: list[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    found = ", ".join(_many(count, severity) for severity, count in counts.items())
    responses = _many(sum(tally.responses for tally in tallies), "response")
    events = _many(sum(tally.events for tally in tallies), "event")
    return f"{found or 'No findings'} in {responses} ({events})."


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
