"""Consoles, and users' text made safe to show on them."""

from rich.console import Console

# Without markup and emoji codes, names such as "[red]" and ":cat:" are shown as they are.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def printable(value: object) -> str:
    """The value as text, with the characters that a terminal would obey spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
