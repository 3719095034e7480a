"""Rows of results as a Markdown table."""

from typing import Any


def digits(number: float) -> str:
    """Return three significant digits, with no exponent."""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{digits(seconds / size)} {unit}"
    return f"{digits(seconds / 1e-6)} µs"


def _figure(value: Any) -> str:
    if isinstance(value, float):
        return digits(value) if abs(value) >= 100 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def verdict(target: str, is_met: bool) -> str:
    return f"{target}, met" if is_met else f"{target}, **missed**"


def cells(row: dict[str, Any]) -> dict[str, str]:
    """Return a row's text by column, without the columns that do not apply to it."""
    text = {"work": row["job"], "contender": row["contender"]}
    if "seconds" in row:
        text["time"] = duration(row["seconds"])
    if "ratio" in row:
        text["ratio"] = f"{digits(row['ratio'])}x"
    if row.get("target"):
        text["target"] = verdict(f"{row['target']:.3g}x", row["ratio"] >= row["target"])
    if "extra_bytes" in row:
        text["extra memory"] = f"{digits(row['extra_bytes'] / 1e6)} MB"
    if "max_bytes" in row:
        limit = row["max_bytes"]
        text["target"] = verdict(f"{digits(limit / 1e6)} MB", row["extra_bytes"] <= limit)
    return text | {name: _figure(value) for name, value in row["figures"].items()}


def markdown_table(rows: list[dict[str, Any]]) -> str:
    texts = [cells(row) for row in rows]
    for text, previous in zip(texts[1:], rows, strict=False):
        if text["work"] == previous["job"]:
            text["work"] = ""
    present = [name for text in texts for name in text]
    leading = ["work", "contender", "time", "ratio", "extra memory", "target"]
    columns = [name for name in dict.fromkeys(leading + present) if name in present]
    lines = [columns, ["---"] * len(columns)]
    lines += [[text.get(name, "") for name in columns] for text in texts]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
