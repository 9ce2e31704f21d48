from chpce_runners.instruments import Instrument, Pass
from chpce_runners.instruments.base import wrap

# Field 11 counts the minor page faults of the shell's finished children.
SCRIPT = """
"$@" || exit
cut -d " " -f 11 /proc/$$/stat > "$out/faults.$rank"
"""


class Faults(Instrument):
    def passes(self, subject):
        return [Pass(wrap(subject.job, SCRIPT))]
