"""Summarise a folder of recordings on Dask, one row a file.

python examples/summarise_archive.py FOLDER
"""

import sys
from pathlib import Path

from dask.distributed import Client

from streamparse import recording


def summarise(path):
    """A bad file costs only its own row: `stats` reports bad input, and does not raise for it."""
    row = {"file": path.name, "responses": 0, "output_tokens": 0, "calls": 0, "error": None}
    try:
        for response in recording.stats(path):
            row["responses"] += response.stop_reason is not None
            row["output_tokens"] += response.usage.get("output_tokens", 0)
            row["calls"] += len(response.finished_calls)
            row["error"] = row["error"] or response.error
    except (OSError, ImportError) as error:  # unreadable, or in a format that needs an extra
        row["error"] = str(error)
    return row


if __name__ == "__main__":
    paths = sorted(path for path in Path(sys.argv[1]).rglob("*") if not path.is_dir())
    # Give `Client` a scheduler's address to use a cluster that shares the folder.
    with Client(host="127.0.0.1", dashboard_address=None) as client:
        for row in client.gather(client.map(summarise, paths)):
            print(row)
