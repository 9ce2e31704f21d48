# Paper D on 2 cores: HPCC's HPL between two containers on one node. macvlan and overlay need root.
# The claims need two real nodes, so this only fills the figure.
name: paper-d-small
baseline: baremetal
environments:
  baremetal: {}
  apptainer: {}
  split: {runtime: chpce, containers: 2, network: [host, bridge, macvlan, overlay]}
benchmarks:
  - hpcc-d: {tool: hpcc, n: 1000}
threads: [2]
repeats: 10
