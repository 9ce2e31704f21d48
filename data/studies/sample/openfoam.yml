# Sample data: the start of OpenFOAM's damBreak tutorial on two ranks.
name: openfoam
baseline: baremetal
environments:
  baremetal: {}
  docker: {}
  split: {runtime: chpce, containers: 2}
  split-bridge: {runtime: chpce, containers: 2, network: bridge}
benchmarks:
  - openfoam: {end_time: 0.05}
threads: [2]
repeats: {min: 10, max: 20}
warmup: 0
