"""With STREAMPARSE_COMPILE=1, mypyc compiles the hot modules. Otherwise nothing is compiled."""

import os

from setuptools import setup

# No public class belongs here, nor code that is given a caller's arguments unchecked: compiled
# classes cannot be subclassed or patched, and compiled functions enforce their annotations.
HOT_MODULES = [
    "streamparse/_decoding/copyable.py",
    "streamparse/_decoding/fast_path.py",
    "streamparse/_decoding/json_reader.py",
    "streamparse/_decoding/sse.py",
    "streamparse/_assembly/blocks.py",
    "streamparse/_assembly/late_input.py",
    "streamparse/_assembly/naming.py",
    "streamparse/_assembly/message_calls.py",
    "streamparse/_assembly/usage.py",
    "streamparse/_assembly/pairing.py",
    "streamparse/_assembly/message.py",
    "streamparse/_assembly/body.py",
    "streamparse/_assembly/response.py",
]

if os.environ.get("STREAMPARSE_COMPILE") == "1":
    from mypyc.build import mypycify

    level = os.environ.get("MYPYC_OPT_LEVEL", "3")
    setup(ext_modules=mypycify(HOT_MODULES, opt_level=level, group_name="streamparse._hot"))
else:
    setup()
