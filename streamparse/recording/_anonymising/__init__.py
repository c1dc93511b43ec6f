"""A recording with its structure, sizes, times and faults, and none of its words."""
