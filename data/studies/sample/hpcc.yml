# Sample data: the HPC Challenge suite, and TAU's profiles of it.
name: hpcc
baseline: baremetal
environments: [baremetal, chpce]
benchmarks:
  - hpcc: {n: 1000, nb: 100, grid: flat}
threads: [1, 2]
repeats: 320
instruments:
  tau: {repeats: 1, callpath: 0}
