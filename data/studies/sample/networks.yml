# Sample data: cHPCe's networks between two hosts, with one rank on each. It needs root.
name: networks
baseline: baremetal
environments:
  baremetal: {fabric: tcp}
  net: {runtime: chpce, fabric: tcp, network: [host, bridge, macvlan, overlay]}
  net-1gbit: {runtime: chpce, fabric: tcp, network: macvlan, rate: 1gbit}
benchmarks:
  - p2p-hosts: {tool: micro-p2p, sizes: [8, 1KiB, 64KiB, 1MiB], time_per_size: 15ms}
  - hpl-hosts: {tool: hpl, n: 1500}
threads: [2]
nodes: 2
binding: none                                       # The sample's two hosts share their cores.
repeats: {min: 10, max: 40}
warmup: 0
cluster:
  ssh: [n1, n2]
