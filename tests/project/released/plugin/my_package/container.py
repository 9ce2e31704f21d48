from chpce_runners.environments.containers import ContainerSettings
from chpce_runners.environments.external import ExternalRuntime
from chpce_runners.errors import Unavailable


class Bubblewrap(ExternalRuntime[ContainerSettings]):
    program = "bwrap"
    package = "bubblewrap"  # What to install where the program is not found.
    own_complaint = r"^bwrap: .*"  # An error of the tool, not of the trial.
    admits_ranks = False  # Ranks that are started one by one would not share a container.

    def inspect(self):
        if not self.on_host or self.settings.io != "bind" or self.settings.gpu:
            raise Unavailable("It takes no image or GPU", "Remove `image`, `io` and `gpu`.")
        return self.describe(self.version(), mounted="read-only bind")

    def hand_over(self, launch):
        return self.variables(launch)  # bwrap passes its environment variables on.

    def command(self, launch):
        argv = [self.tool, "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp"]
        for mount in self.mounts():
            option = "--bind" if mount.writable else "--ro-bind"
            argv += [option, str(mount.source), str(mount.target)]
        return [*argv, "--chdir", str(launch.cwd), *self.settings.args, "--", *self.inside(launch)]
