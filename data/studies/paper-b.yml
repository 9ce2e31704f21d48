# Paper B (Liu and Guitart): networks, fabrics, containers per host and affinity, on four hosts
# with two sockets of 16 cores or more. Set the hosts, and first make the two Docker networks as
# docs/networks-and-affinity.md shows. Remove the fabrics that the hosts lack.
name: paper-b
baseline: baremetal-tcp
environments:
  baremetal: {fabric: [tcp, ipoib, rdma]}
  apptainer: {fabric: [tcp, ipoib, rdma]}
  docker-host: {runtime: docker, fabric: [tcp, ipoib, rdma]}
  docker-macvlan: {runtime: docker, network: hpc-macvlan, fabric: tcp}
  overlay:
    runtime: docker
    network: hpc-overlay
    fabric: [tcp, ipoib, rdma]
    containers: [1, 2, 4, 8, 16, 32]
    affinity: [any, cpu, cpumem, cpumempin]
  docker-overlay: {runtime: docker, network: hpc-overlay, fabric: [tcp, ipoib, rdma]}
benchmarks:
  - osu-alltoallv: {max_size: 1MiB}
  - pairs:
      tool: micro-p2p
      sizes: [8, 1KiB, 64KiB, 1MiB]
      pair: [intra-container, inter-container, inter-node]
  - hpcc-b: {tool: hpcc, n: 40000}                  # The paper does not give its size.
threads: [128]
nodes: 4
repeats: {min: 10, max: 20}                         # Ten cannot confirm among so many rows.
instruments: [perf, tau]
cluster:
  ssh: [n1, n2, n3, n4]
