"""Each rank's exclusive time per function, from a bundled sampler that needs no perf."""

from chpce_runners.build.static import build_static
from chpce_runners.build.toolchain import Native
from chpce_runners.instruments.base import (
    FOLDER,
    RANK_VARIABLES,
    Instrument,
    Pass,
    Subject,
    with_wrapper,
    wrap,
)
from chpce_runners.instruments.perf_record import SamplingSettings

_SAMPLER = Native("sample", ("instruments/ptrace/*.c",))


class Ptrace(Instrument[SamplingSettings]):
    """Samples each rank by stopping its threads for a moment."""

    settings_type = SamplingSettings

    def passes(self, subject: Subject) -> list[Pass]:
        job, sampler, frequency = subject.job, build_static(_SAMPLER), self.settings.frequency
        ranks = RANK_VARIABLES if any(step.mpi and step.measured for step in job.steps) else ()
        command = (sampler, FOLDER, ",".join(ranks), str(10**9 // frequency))
        if subject.hpcc_sections:
            job = wrap(job, 'exec "$@"', sections=True)
        # Not through a script, since an image may lack a shell.
        job = with_wrapper(job, command, {f"{FOLDER}/sampler": b"ptrace\n"}, [sampler])
        return [Pass(job, {"frequency": frequency})]
