"""A LAMMPS script that takes some milliseconds. `cells` and `steps` make it longer."""

LENNARD_JONES = """\
variable cells index 5
variable steps index 20
units lj
lattice fcc 0.8
region cube block 0 ${cells} 0 ${cells} 0 ${cells}
create_box 1 cube
create_atoms 1 box
mass * 1
pair_style lj/cut 2.4
pair_coeff * * 1 1
velocity all create 1.2 2024
fix motion all nve
run ${steps}
"""
