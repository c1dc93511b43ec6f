"""Traffic into recordings."""
