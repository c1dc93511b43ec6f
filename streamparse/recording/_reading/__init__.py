"""Any file into items, and items into events and statistics."""
