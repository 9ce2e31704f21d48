# Paper B on 2 cores: two containers on one node stand in for its hosts. The claims about networks
# need two nodes, as in sample/networks.yml.
name: paper-b-small
baseline: baremetal
environments:
  baremetal: {}
  chpce: {image: host}
  split: {runtime: chpce, containers: 2, network: [host, bridge]}
  affinity: {runtime: chpce, containers: 2, affinity: [any, cpu, cpumem, cpumempin]}
benchmarks:
  - micro-alltoallv
  - micro-p2p
  - hpcc-b: {tool: hpcc, n: 500}
threads: [2]
repeats: 10
