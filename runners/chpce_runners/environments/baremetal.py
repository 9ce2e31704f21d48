"""The node itself."""

from chpce_runners.environments.base import Environment, Launch, Settings


class BareMetal(Environment[Settings]):
    kind = "bare metal"
    divides_nodes = False

    def command(self, launch: Launch) -> list[str]:
        return list(launch.argv)
