"""One file per suite; each defines ``jobs()``."""
