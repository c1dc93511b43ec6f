"""With STREAMPARSE_COMPILE=1, mypyc compiles the hot modules. Otherwise nothing is compiled."""

import os

from setuptools import setup

HOT_MODULES = [
    "streamparse/_decoding/fast_path.py",
    "streamparse/_decoding/partial_json.py",
    "streamparse/_assembly/blocks.py",
    "streamparse/_assembly/pairing.py",
    "streamparse/_assembly/message.py",
    "streamparse/_assembly/body.py",
    "streamparse/_assembly/response.py",
    "streamparse/_assembly/assembler.py",
]

if os.environ.get("STREAMPARSE_COMPILE") == "1":
    from mypyc.build import mypycify

    setup(ext_modules=mypycify(HOT_MODULES, group_name="streamparse._hot"))
else:
    setup()
