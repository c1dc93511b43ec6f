"""`streamparse view` and `streamparse demo`."""

import sys
from argparse import Namespace

from ..recording import DEMO
from ..recording._reading.reader import Reader
from ..recording._replaying.pace import paced
from ..ui._terminal import show
from ._inputs import Inputs


def view(arguments: Namespace) -> int:
    speed = arguments.speed
    if speed is None:  # a pipe brings its own pace
        speed = 1.0 if sys.stdout.isatty() and "-" not in arguments.files else 0.0
    inputs, reader = Inputs(arguments.files, shows_progress=False), Reader(fields=True)
    steps = inputs.steps(lambda found: reader.steps(paced(found, speed)))
    show(((step.prompt, step.events) for step in steps), sys.stdout)
    return inputs.status


def demo(arguments: Namespace) -> int:
    return view(Namespace(files=[str(DEMO)], speed=arguments.speed))
