# Paper D on 2 cores: HPCC's HPL between two containers on one node.
# The claims need two nodes, as in sample/networks.yml.
name: paper-d-small
baseline: baremetal
environments:
  baremetal: {}
  apptainer: {}
  split: {runtime: chpce, containers: 2, network: [host, bridge]}
  slow: {runtime: chpce, containers: 2, network: bridge, rate: 10gbit}
benchmarks:
  - hpcc-d: {tool: hpcc, n: 1000}
threads: [2]
repeats: 10
