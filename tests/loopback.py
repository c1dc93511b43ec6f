"""A real HTTP server on loopback that plays scripted replies."""

import json
import select
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BREAK = object()
"""As a step of a reply: drop the connection."""
HANG = object()
"""As a step of a reply: send nothing more until the client leaves."""


@dataclass
class Reply:
    steps: object
    """Chunks to send, seconds to wait, events to wait for, BREAK or HANG."""
    status: int = 200
    headers: dict = field(default_factory=dict)


def refusal(status, kind, text="No.", **headers):
    body = json.dumps({"type": "error", "error": {"type": kind, "message": text}}).encode()
    return Reply([body], status, {"content-type": "application/json", **headers})


class Loopback(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.requests, self.headers = [], [], []
        self.connections = set()
        self.ran_out_of_patience = False
        """Whether a client waited for a reply that was meant to stall for ever."""
        self.answer = lambda request: self.replies.pop(0)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, address):
        self.connections.add(address)
        try:
            super().finish_request(request, address)
        except ConnectionError:
            pass
        finally:
            self.connections.discard(address)

    def all_clients_leave(self):
        deadline = time.monotonic() + 10
        while self.connections and time.monotonic() < deadline:
            time.sleep(0.005)
        return not self.connections


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])) or "{}")
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        reply = self.server.answer(request)
        reply = reply if isinstance(reply, Reply) else Reply([reply])
        self.send_response(reply.status)
        usual = {"content-type": "text/event-stream", "request-id": "req_1"}
        for header in (usual | reply.headers | {"transfer-encoding": "chunked"}).items():
            self.send_header(*header)
        self.end_headers()
        for step in reply.steps:
            if step is HANG:
                self._note(select.select([self.connection], [], [], 20)[0])
            if step in (BREAK, HANG):
                self.close_connection = True
                return
            if isinstance(step, float):
                time.sleep(step)
            elif isinstance(step, threading.Event):
                self._note(step.wait(20))
            elif step:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(step), step))
        self.wfile.write(b"0\r\n\r\n")

    def _note(self, has_happened):
        if not has_happened:
            self.server.ran_out_of_patience = True

    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
