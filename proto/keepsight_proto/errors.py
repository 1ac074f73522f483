"""The root of every error that Keepsight names."""


class KeepsightError(Exception):
    """A refusal with a stable `code` for programs and a `message` for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
