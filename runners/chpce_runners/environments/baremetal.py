"""The node itself."""

from chpce_runners.environments.base import Environment, Launch, Settings


class BareMetal(Environment[Settings]):
    divides_nodes = False

    def command(self, launch: Launch) -> list[str]:
        return list(launch.argv)
