"""Encoders that turn a turn's events into the streams that front ends read."""

from ._ag_ui import AGUIEncoder
from ._ai_sdk import AISDKEncoder

__all__ = ["AGUIEncoder", "AISDKEncoder"]
