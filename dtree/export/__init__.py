"""One file for each format, over the shared description of splits in `conditions`."""
