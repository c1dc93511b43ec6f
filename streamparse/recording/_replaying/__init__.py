"""Recordings back into traffic."""
