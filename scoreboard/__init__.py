"""The scoreboard: `python -m scoreboard` rewrites docs/topics/scoreboard.md and its chart."""
