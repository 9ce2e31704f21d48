# Sample data: one container or two on a node, and how they are confined.
name: granularity
baseline: baremetal
environments:
  baremetal: {}
  chpce: {}
  split: {runtime: chpce, containers: 2}
  affinity: {runtime: chpce, containers: 2, affinity: [any, cpumempin]}
benchmarks:
  - micro-alltoallv: {time_per_size: 15ms}
  - hpcc-split: {tool: hpcc, n: 500}
threads: [2]
repeats: {min: 10, max: 30}
warmup: 0
