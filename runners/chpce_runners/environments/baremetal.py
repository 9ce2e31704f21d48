"""The node itself."""

from chpce_runners.environments.base import Environment, Launch, Settings


class BareMetal(Environment[Settings]):
    """Runs commands directly on the node."""

    kind = "bare metal"
    divides_nodes = False
    slicing = "inside"

    @property
    def starts_anywhere(self) -> bool:
        return True

    def command(self, launch: Launch) -> list[str]:
        return list(launch.argv)
