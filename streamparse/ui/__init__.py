"""Output for front ends."""

from ._ag_ui import AGUIEncoder
from ._ai_sdk import AISDKEncoder

__all__ = ["AGUIEncoder", "AISDKEncoder"]
