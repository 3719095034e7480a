"""One file or folder for each format, over the shared description of splits in `conditions`.

Formats for reading go through `outline`, which puts the nodes in order, and `wording`. Those that
run a model elsewhere share `shipping`.
"""
