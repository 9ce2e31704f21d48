# What `chpce demo` runs. It needs a C compiler; what else the machine lacks is skipped.
name: demo
baseline: baremetal
environments:
  baremetal: {}
  chpce: {image: host}
benchmarks:
  # Few passes, so that all rounds fit the budget on a slow machine too.
  - micro-stream: {passes: 2}
  - micro-dgemm: {passes: 5}
  - micro-gups: {passes: 4, updates: 1000000}
  - micro-p2p: {time_per_size: 15ms, at_threads: [2]}
  - micro-io: {passes: 1, at_threads: [1]}
  - startup: {at_threads: [1]}
threads: [1, 2]
interleave: slices
repeats: {min: 6, max: 80}
warmup: 0    # The probe that comes before sliced rounds warms up.
margin: 3%
budget: 80s
