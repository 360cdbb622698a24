"""The one exception that users see."""


class Error(Exception):
    """A fault in what the user supplied. The message names the cause and the way out."""


def require(condition: object, message: str) -> None:
    """Raise `Error` unless the condition holds."""
    if not condition:
        raise Error(message)


def require_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    """Raise `Error` unless an option's value is one of its choices."""
    listed = ", ".join(map(str, choices))
    require(value in choices, f"{option} cannot be {value!r}; choose one of {listed}")
