"""Serves every Python relay in the same way: `FD MODULE [ARGUMENT...]`."""

import gc
import socket
import sys
from importlib import import_module

import uvicorn


class Server(uvicorn.Server):
    async def startup(self, sockets=None):
        await super().startup(sockets)
        gc.collect()
        gc.freeze()  # or a full collection walks all that was imported, for some 100 ms


descriptor, module, *arguments = sys.argv[1:]
app = import_module(f"{__package__}.{module}").make_app(*arguments)
config = uvicorn.Config(app, loop="uvloop", http="httptools", log_level="warning")
Server(config).run([socket.socket(fileno=int(descriptor))])
