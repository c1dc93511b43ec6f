"""Frames to blocks and messages, and the table of open calls."""
