"""Driving a turn. `Driver` makes every decision, and a host lends it threads or tasks."""
