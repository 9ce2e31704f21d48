# Sample data: messages between two ranks in one container.
name: pair-intra
baseline: baremetal
environments: [baremetal, chpce]
benchmarks:
  - pairs: {tool: micro-p2p, pair: [intra-container], sizes: [8, 1MiB], time_per_size: 10ms}
threads: [2]
interleave: slices
repeats: {min: 20, max: 40}
warmup: 0
