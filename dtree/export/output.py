"""Where an export's text goes."""

import os
from pathlib import Path
from typing import IO

OutFile = str | os.PathLike[str] | IO[str] | None


def deliver(text: str, out_file: OutFile) -> str | None:
    """Write `text` to a path, as UTF-8, or to an open text file; with neither, return it."""
    if out_file is None:
        return text
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(text, encoding="utf-8")
    elif hasattr(out_file, "write"):
        out_file.write(text)
    else:
        raise TypeError(f"out_file must be a path or an open text file, not {out_file!r}.")
    return None
