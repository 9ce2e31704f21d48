from chpce_runners.launchers import Launcher


class Toy(Launcher):
    title = "Toy MPI"
    program_names = ("toyrun",)
    version_pattern = r"^toyrun (\S+)"

    @classmethod
    def serves(cls, libraries):
        return "libtoympi.so.1" in libraries

    def command(self, ranks, cores_per_rank):
        return [self.path, f"--ranks={ranks}"]

    def command_across(self, hosts):
        return [*self.command(hosts.ranks, None), f"--hosts={','.join(hosts.labels)}"]
