"""The commands and their options."""

import math
import re
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError

_FILES = "responses of one conversation, in any format; - is standard input"


def build_parser() -> ArgumentParser:
    about = "Parse, record, replay and benchmark streams of Claude's Messages API."
    parser = ArgumentParser("streamparse", description=about)
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        name: str, module: str, summary: str, files: str = "", more: str = ""
    ) -> ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}. {more}".strip()
        sub = commands.add_parser(name, help=summary, description=description)
        sub.set_defaults(handler=(module, name))
        if files:
            sub.add_argument("files", nargs=files, metavar="FILE", help=_FILES)
        return sub

    sub = command("events", "._printing", "print one JSON event per line", "+")
    sub.add_argument(
        "--fields",
        action="store_true",
        help="also report each value of a tool's input as it arrives",
    )
    sub.add_argument(
        "--format",
        choices=["json", "ai-sdk", "ag-ui"],
        default="json",
        help="streamparse's events (the default), or the stream that an AI SDK or AG-UI page reads",
    )

    command(
        "messages", "._printing", "print one message per line; a cut one has no stop_reason", "+"
    )

    pace = "0 is at once, 1 is the recorded pace, 2 is twice as fast"
    for sub in (
        command("view", "._viewing", "show prompts, answers and calls as they happened", "+"),
        command("demo", "._viewing", "play a packaged conversation; needs no key"),
    ):
        sub.add_argument(
            "--speed", type=_amount, metavar="X", help=f"{pace} (default: 1, or 0 in a pipe)"
        )

    sub = command(
        "stats",
        "._stats",
        "print timing and usage for each response",
        "+",
        "A time that the file does not have is shown as - or null.",
    )
    sub.add_argument("--json", action="store_true", help="print one JSON object per line")
    sub.add_argument(
        "--chart", metavar="OUT.svg", help="also draw a timeline; it needs a file with times"
    )

    sub = command(
        "extract",
        "._extracting",
        "write chosen responses as a new recording",
        "+",
        "If a file is damaged part of the way through, what came before is written, "
        "and the exit status is 1.",
    )
    sub.add_argument(
        "-o", "--out", "--output", required=True, help="the new file; - is standard output"
    )
    sub.add_argument(
        "-r",
        "--responses",
        "--response",
        type=_ranges,
        action="extend",
        metavar="2,4-5",
        help="which to keep, as errors and stats number them; 4- is from 4 on (default: all)",
    )
    sub.add_argument(
        "--anonymise",
        "--anonymize",
        action="store_true",
        help="keep structure, sizes, chunks, times and faults, and none of the words",
    )
    sub.add_argument(
        "--overwrite", action="store_true", help="replace OUT if it exists and is no input"
    )

    sub = command(
        "check",
        "._check",
        "find what the API would refuse in a request",
        more="The exit status is 1 if there is an error.",
    )
    sub.add_argument(
        "request", metavar="REQUEST.json", help="the request's JSON; - is standard input"
    )
    sub.add_argument(
        "--zdr", action="store_true", help="also find what Zero Data Retention does not cover"
    )

    sub = command(
        "lint",
        "._lint",
        "find where a server's responses depart from the protocol",
        more="Each file is checked by itself. The exit status is 1 if there is an error.",
    )
    sub.add_argument(
        "files", nargs="+", metavar="FILE", help="responses in any format; - is standard input"
    )
    sub.add_argument("--json", action="store_true", help="print one JSON object per finding")

    sub = command(
        "record",
        "._replaying",
        "record standard input, and pass it through",
        more="The input may be in any format. If it is in none, or holds no response, "
        "it is still passed through, and the exit status is 1.",
    )
    sub.add_argument("out", metavar="OUT", help="the new recording")
    sub.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")

    sub = command(
        "serve",
        "._replaying",
        "answer POST /v1/messages from files, or the demo",
        "*",
        "A request gets the response that was recorded for it, streamed or not. "
        "Token counts are answered too. It needs the serve extra.",
    )
    sub.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; whoever can reach it can read the recording "
        "(default: %(default)s)",
    )
    sub.add_argument(
        "--port",
        type=_port,
        default=8787,
        metavar="N",
        help="0 picks a free one (default: %(default)s)",
    )
    sub.add_argument("--speed", type=_amount, default=1.0, metavar="X", help=f"{pace} (default: 1)")
    sub.set_defaults(mode="match")
    modes = sub.add_mutually_exclusive_group()
    modes.add_argument(
        "--upstream",
        type=_url,
        metavar="URL",
        help="send what FILE lacks to this base URL, and add the responses to FILE",
    )
    for mode, summary in (
        (
            "any-request",
            "give the response that follows the request's history, whatever else differs",
        ),
        ("in-order", "give every response once, in turn, whatever is asked"),
    ):
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=summary)
    faults = sub.add_argument_group("faults")
    faults.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="KIND[:RESPONSE[:EVENT]]",
        help="strike once with end, break, stall, overload or a status, as in 429, end:1:5 or "
        "break:2:message_delta; may be repeated",
    )
    faults.add_argument(
        "--rechunk",
        type=int,
        default=0,
        metavar="BYTES",
        help="split each response into chunks of 1 to BYTES bytes",
    )
    faults.add_argument(
        "--cut", action="store_true", help="break each connection before its message is whole"
    )
    faults.add_argument(
        "--stall", type=_amount, default=0.0, metavar="SECONDS", help="pause once in each response"
    )
    faults.add_argument(
        "--overload",
        action="store_true",
        help="end each response with an overloaded_error in mid-stream",
    )
    faults.add_argument(
        "--seed",
        type=int,
        default=0,
        help="decides where the four options above strike (default: 0)",
    )

    sub = command("bench", "._bench", "check parsers, then compare their speed", "*")
    sub.add_argument(
        "--parser",
        action="append",
        default=[],
        metavar="MODULE:FUNCTION",
        help="add a parser that is a Python function, plain or async; may be repeated",
    )
    sub.add_argument(
        "--command",
        action="append",
        default=[],
        metavar="CMD",
        help="add a parser that is a program in any language (see docs/howto/bench.md)",
    )
    sub.add_argument(
        "--workload",
        action="append",
        metavar="NAME",
        help="typical, long, short-chat, long-text, thinking, tool-input, search, large-result, "
        "many-responses or non-latin (default: all)",
    )
    sub.add_argument(
        "--timeout",
        type=_count,
        default=10,
        metavar="SECONDS",
        help="how long until a parser counts as hung (default: %(default)s)",
    )
    sub.add_argument(
        "--rounds",
        type=_count,
        default=5,
        metavar="N",
        help="how often each parser is timed on each workload (default: %(default)s)",
    )
    sub.add_argument(
        "--seed", type=int, default=0, help="varies the synthetic workloads (default: 0)"
    )
    sub.add_argument("--json", action="store_true", help="print JSON in place of the table")
    sub.add_argument("--chart", metavar="OUT.svg", help="also draw the speeds as a chart")
    return parser


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # slow to import

        print(version("streamparse-sse"))
        parser.exit()


def _amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError(f"{text} is not 0 or more")
    return float(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text} is not a whole number from 1")
    return int(text)


def _url(text: str) -> str:
    found = re.fullmatch(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::(\d+))?(?:/[^\s?#]*)?", text)
    if not found or int(found[1] or 0) > 65535:  # it is not quoted, since it may hold a password
        raise ArgumentTypeError("give a base URL with no user or query: https://api.anthropic.com")
    return text


def _ranges(text: str) -> list[range]:
    ranges = []
    for part in text.replace(" ", "").strip(",").split(","):
        first, dash, last = part.partition("-")
        if first.isdecimal() and (last or "0").isdecimal():
            ranges.append(
                range(int(first), sys.maxsize if dash and not last else int(last or first) + 1)
            )
            if ranges[-1] and ranges[-1].start:
                continue
        raise ArgumentTypeError(f"{text!r} is no list of numbers from 1, such as 2,4-5")
    return ranges


def _port(text: str) -> int:
    if not 0 <= int(text) < 65536:
        raise ArgumentTypeError(f"{text} is no port")
    return int(text)
