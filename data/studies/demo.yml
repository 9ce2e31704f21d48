# What `chpce demo` runs. It needs a C compiler; what else the machine lacks is skipped.
name: demo
baseline: baremetal
environments:
  baremetal: {}
  chpce: {image: host}
benchmarks:
  - micro-stream
  - micro-dgemm
  - micro-gups
  - micro-p2p: {at_threads: [2]}
  - micro-io: {at_threads: [1]}
  - startup: {at_threads: [1]}
threads: [1, 2]
repeats: 10
margin: 3%
budget: 70s
