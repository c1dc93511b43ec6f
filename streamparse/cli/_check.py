"""`streamparse check`."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from .._conversation.check import check_request
from ..ui._text import printable
from ._output import complain


def check(arguments: Namespace) -> int:
    name = arguments.request
    try:
        request = json.loads(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())
        if not isinstance(request, dict) or not request.keys() & {"messages", "tools"}:
            raise ValueError("it is no object with messages or tools")
        problems = check_request(request, zdr=arguments.zdr)
    except (ValueError, RecursionError) as error:
        complain(name, f"this is not a request: {error}")
        return 1
    for found in problems:
        print(
            printable(f"{found.severity}: {found.path}: {found.text} {found.mend} [{found.code}]")
        )
    return int(any(found.severity == "error" for found in problems))
