"""Output for front ends."""

from ._ai_sdk import AISDKEncoder

__all__ = ["AISDKEncoder"]
