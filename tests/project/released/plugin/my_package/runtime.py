from dataclasses import dataclass

from chpce_runners.environments import Environment, Settings


@dataclass(frozen=True, kw_only=True)
class NiceSettings(Settings):
    level: int = 10


class Nice(Environment[NiceSettings]):
    settings_type = NiceSettings

    def command(self, launch):
        return ["nice", "-n", str(self.settings.level), *launch.argv]
