# Paper D (Yong, Lee and Huh): HPL over each kind of container network, on two hosts with 16 cores,
# 16 GB and 10 Gb/s Ethernet. Set the hosts, and first make the Docker networks as
# docs/networks-and-affinity.md shows. Remove hpc-calico if Calico's plugin is not installed.
name: paper-d
baseline: baremetal
environments:
  baremetal: {fabric: tcp}
  singularity: {fabric: tcp}
  docker: {fabric: tcp, network: [host, hpc-macvlan, hpc-calico, hpc-overlay]}
benchmarks:
  - hpl-d: {tool: hpl, memory: 70%}                 # The paper does not give its size.
threads: [32]
nodes: 2
repeats: 10
cluster:
  ssh: [n1, n2]
