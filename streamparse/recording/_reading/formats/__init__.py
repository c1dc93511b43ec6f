"""One module for each file format. Each turns what it is given into the items of `_items`."""
