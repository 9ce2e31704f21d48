# Sample data: counters. Without a performance monitoring unit, cache misses are simulated.
name: counters
baseline: baremetal
environments: [baremetal, chpce]
benchmarks:
  - micro-stream: {array_size: 64MiB, passes: 3}
threads: [1, 2]
interleave: slices
repeats: {min: 20, max: 120}
instruments: [papi, perf]
