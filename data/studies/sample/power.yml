# Sample data: ppc64le under qemu-user, which says nothing about POWER's speed.
# docs/architectures.md shows how to make the root.
name: power
baseline: baremetal
environments: [baremetal, chpce]
benchmarks:
  - hpcc: {n: 100, nb: 20, grid: flat, at_threads: [1]}
  - micro-stream: {array_size: 2MiB, passes: 3}
threads: [1, 2]
interleave: slices
repeats: {min: 10, max: 40}
warmup: 0
cluster:
  node_types:
    ppc64le-emulated: {emulate: ppc64le, root: ~/ppc64el}
