# Sample data: messages within one node, in three runtimes and with a second MPI.
name: messages
baseline: baremetal
environments:
  baremetal: {}
  mpich: {runtime: baremetal, mpi: mpich}
  chpce: {}
  docker: {}
  apptainer: {}
benchmarks:
  - micro-p2p: {sizes: [8, 128, 2KiB, 32KiB, 256KiB, 2MiB], time_per_size: 10ms}
threads: [2]
interleave: slices
repeats: {min: 40, max: 80}
