"""The error for something that a node lacks."""


class Unavailable(Exception):
    """Something cannot work on this node: why, and what the user can do about it."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason, remedy)
        self.reason = reason
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.reason.rstrip('.')}. {self.remedy}".strip()

    def _render_traceback_(self) -> list[str]:
        """Return what IPython shows in place of a traceback. The cell still fails."""
        return [f"Unavailable: {self}", *getattr(self, "__notes__", ())]
