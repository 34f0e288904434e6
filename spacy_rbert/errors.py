"""The package's one exception."""


class RbertError(ValueError):
    """A fault in the user's data or settings. The message names the cause and the remedy."""


def require(condition: object, message: str) -> None:
    """Raise `RbertError` unless the condition holds."""
    if not condition:
        raise RbertError(message)
