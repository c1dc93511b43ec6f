"""Which fault strikes which attempt, as a replay goes on."""

from collections.abc import Iterable
from typing import TypeAlias

from msgspec.structs import replace

from ..._transport import bedrock
from .._bedrock import to_bedrock
from .._items import Response
from .aimed import Fault, check, struck
from .answers import as_asked
from .faults import Faults, damaged
from .pace import scheduled

AnyFaults: TypeAlias = Faults | Fault | Iterable[Faults | Fault] | None


class Striker:
    """Faults that are aimed at one response strike its attempts in turn."""

    def __init__(self, responses: list[Response], faults: AnyFaults) -> None:
        self._seeded: list[Faults] = []
        self._waiting: dict[int, list[Fault]] = {}
        messages = [response for response in responses if not response.is_token_count]
        for fault in faults if isinstance(faults, Iterable) else filter(None, [faults]):
            if isinstance(fault, Faults):
                self._seeded += [] if fault == Faults() else [fault]
            elif isinstance(fault, Fault):
                check(fault, messages)
                self._waiting.setdefault(fault.response, []).extend([fault] * fault.times)
            else:
                raise TypeError(f"a fault is a Fault or a Faults, not {type(fault).__name__}")
        self.fails_every_attempt = any(f.cut or f.overload or f.stall for f in self._seeded)

    def awaits(self, number: int) -> bool:
        return bool(self._waiting.get(number))

    def strike(self, number: int) -> Fault | None:
        return self._waiting[number].pop(0) if self.awaits(number) else None

    def timed(self, response: Response, fault: Fault | None, speed: float, url: str) -> Response:
        """The response with its times and faults, in the frames that `url` asks for."""
        is_bedrock = url.partition("?")[0].endswith("/invoke-with-response-stream")
        is_framed = response.headers.get("content-type") == bedrock.CONTENT_TYPE
        is_converted = is_bedrock and (bool(fault or self._seeded) or not is_framed)
        timed = scheduled(as_asked(response, streamed=True) if is_converted else response, speed)
        timed = struck(timed, fault) if fault else timed
        for faults in self._seeded:
            timed = damaged(timed, faults)
        if is_converted and timed.status_code == 200:
            headers = timed.headers | {"content-type": bedrock.CONTENT_TYPE}
            return replace(timed, headers=headers, chunks=to_bedrock(timed.chunks))
        return timed
