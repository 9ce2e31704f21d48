# Sample data: LAMMPS and Open MPI from a Debian image, against the node's own.
name: lammps
baseline: baremetal
environments:
  baremetal: {}
  chpce-lammps: {runtime: chpce, image: ~/images/lammps, programs: image}
  apptainer-lammps: {runtime: apptainer, image: ~/images/lammps, programs: image}
benchmarks:
  - lammps: {input: liquid.lmp}
repeats: {min: 20, max: 80}
