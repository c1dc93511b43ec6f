"""Measure relays one by one, as in `python -m benchmarks.relay chat typescript --streams 100`."""

import argparse
from functools import partial

from .measuring import MOST_DELAY_MS, WARM_UP, Load, capacity, first_byte_ms, measure, memory_kb
from .processes import RELAYS
from .rig import Rig

say = partial(print, flush=True)


def report(rig, name, options):
    with rig.relay(name) as relay:
        say(f"{name}: pid {relay.process.pid}")
        measure(rig, relay, WARM_UP)
        if options.wait:
            input("  warm; press Enter to go on ")
        for streams in options.streams:
            for _ in range(options.rounds):
                say(f"  {streams} streams: {measure(rig, relay, Load(streams, options.deltas))}")
        for messages in (2, 400) if options.first_byte else ():
            byte, text = first_byte_ms(rig, relay, messages)
            say(f"  {messages} messages: first byte {byte:.1f} ms, first text {text:.1f} ms")
        if options.capacity:
            held, figures = capacity(rig, relay, deltas=options.deltas)
            say(f"  holds {held} streams under {MOST_DELAY_MS} ms: {figures}")
    if options.memory:
        say(f"  {memory_kb(rig, name, Load(300, options.deltas)):.0f} KB a stream, of 300")


parser = argparse.ArgumentParser(prog="python -m benchmarks.relay", description=__doc__)
parser.add_argument("relays", nargs="+", choices=RELAYS, metavar="RELAY", help=", ".join(RELAYS))
parser.add_argument("--streams", type=int, nargs="*", default=[100], help="at once (100)")
parser.add_argument("--deltas", type=int, default=200, help="in each stream (200)")
parser.add_argument("--rounds", type=int, default=1, help="of each number of streams (1)")
parser.add_argument("--wait", action="store_true", help="pause when warm, to attach a profiler")
parser.add_argument("--first-byte", action="store_true", help="in chats of 2 and 400 messages")
parser.add_argument("--capacity", action="store_true", help="find how many streams a core holds")
parser.add_argument("--memory", action="store_true", help="for each stream, in a new process")
options = parser.parse_args()
with Rig() as rig:
    for name in options.relays:
        report(rig, name, options)
