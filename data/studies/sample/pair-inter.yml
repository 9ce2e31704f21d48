# Sample data: messages between two containers on one node.
name: pair-inter
baseline: baremetal
environments:
  baremetal: {}
  split: {runtime: chpce, containers: 2}
  split-bridge: {runtime: chpce, containers: 2, network: bridge}
benchmarks:
  - pairs: {tool: micro-p2p, pair: [inter-container], sizes: [8, 1MiB], time_per_size: 10ms}
threads: [2]
repeats: {min: 10, max: 20}
warmup: 0
