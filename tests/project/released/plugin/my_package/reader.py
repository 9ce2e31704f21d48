from chpce_lab.profiles.measured import Measured, Spot


def read_faults(output):
    measured = Measured(sources={"minor_faults": "software"})
    for _file, rank, text in output.per_rank("faults"):
        measured.add(Spot("minor_faults", function="", phase="", rank=rank), int(text))
    return measured
