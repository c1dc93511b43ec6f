"""Bytes to frames, and JSON text to values. Nothing here holds a message."""
