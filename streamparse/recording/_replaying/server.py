"""Running the HTTP server of `streamparse serve`."""

import ipaddress
import socket
from collections.abc import Callable

from ..._transport.extras import require
from .._items import Response
from .._writing.writer import Writer
from .chooser import Chooser, Mode
from .striker import Striker


def serve(
    responses: list[Response],
    *,
    host: str,
    port: int,
    speed: float,
    mode: Mode,
    striker: Striker,
    upstream: tuple[str, Writer] | None,
    on_ready: Callable[[str], None],
    log: Callable[[str], None],
) -> None:
    """Run until interrupted. `on_ready` gets the base URL, and `log` a text for each request."""
    uvicorn = require("uvicorn", "serve", "serving")
    require("starlette", "serve", "serving")
    from .app import App
    from .upstream import Upstream

    chooser = Chooser(responses, mode)
    live = Upstream(*upstream, on_recorded=chooser.add) if upstream else None
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()[:2]
        is_loopback = ipaddress.ip_address(address).is_loopback
        config = uvicorn.Config(
            App(chooser, striker, live, speed, host, is_loopback, log),
            log_level="critical",  # breaking a connection on purpose is an error to uvicorn
            lifespan="off",
            ws="none",
            server_header=False,  # the upstream sends its own
            date_header=False,
            timeout_graceful_shutdown=1,
        )
        on_ready(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
        uvicorn.Server(config).run([listener])
