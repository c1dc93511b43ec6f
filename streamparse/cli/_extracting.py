"""`streamparse extract`."""

import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from .._model.errors import StreamError
from ..recording._anonymising.items import anonymised
from ..recording._items import Item
from ..recording._reading.loader import all_items, only
from ..recording._writing.extraction import Extraction
from ..recording._writing.writer import Writer
from ._inputs import is_one_of, shown_name
from ._output import complain, reason


def extract(arguments: Namespace) -> int:
    out = Path(arguments.out)
    if arguments.out != "-" and out.exists():
        if is_one_of(out, arguments.files):
            return _refuse(arguments.out, "this is one of the files to read; name a new one")
        if not arguments.overwrite:
            return _refuse(arguments.out, "the file exists; pass --overwrite to replace it")
    ranges: list[range] = arguments.responses or []
    extraction = Extraction(lambda number: not ranges or any(number in each for each in ranges))
    found, status = list[Item](), 0
    for name in arguments.files:
        before = extraction.seen
        try:
            found += extraction.take(all_items(sys.stdin.buffer if name == "-" else name))
        except (StreamError, OSError, ImportError) as error:
            status = _refuse(shown_name(name), reason(error))
            if extraction.seen == before:
                return status
            found += extraction.break_off()  # the damage may be the incident
    ends = [each.start if each.stop == sys.maxsize else each[-1] for each in ranges]
    keeps_counts = extraction.chosen == extraction.seen and not arguments.anonymise
    counts = extraction.token_counts
    if (last := max(ends, default=0 if counts and keeps_counts else 1)) > extraction.seen:
        return _refuse(None, f"there is no response {last}: the input has {extraction.seen}")
    found = list(only(found, token_counts=keeps_counts))
    _write(list(anonymised(found)) if arguments.anonymise else found, arguments.out)
    how = ", anonymised" if arguments.anonymise else ""
    if counts and keeps_counts:
        how += f", and {counts} token count(s)"
    complain(None, f"wrote {extraction.chosen} of {extraction.seen} response(s){how}")
    if counts and not keeps_counts:
        when = "without --anonymise" if arguments.anonymise else "with all the responses"
        complain(None, f"left out {counts} token count(s), which are kept only {when}")
    if extraction.others:
        complain(None, f"left out {extraction.others} batch or Converse exchange(s)")
    return status


def _write(found: list[Item], out: str) -> None:
    if out == "-":
        with TemporaryDirectory() as folder:
            _write(found, path := f"{folder}/extract.jsonl")
            sys.stdout.buffer.write(Path(path).read_bytes())
            sys.stdout.buffer.flush()
    else:
        with closing(Writer(out, overwrite=True)) as writer:
            writer.write(found)


def _refuse(where: str | None, why: str) -> int:
    complain(where, why)
    return 1
