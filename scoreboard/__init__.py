"""The scoreboard: `python -m scoreboard` rewrites docs/scoreboard.md and its chart."""
