# Sample data: every container runtime, on memory and compute.
name: runtimes
baseline: baremetal
environments: [baremetal, chpce, docker, podman, apptainer, lxc, charliecloud]
benchmarks:
  - micro-stream: {array_size: 64MiB, passes: 3}
  - micro-dgemm: {n: 512, passes: 12, at_threads: [1]}
threads: [2]
interleave: slices
repeats: {min: 20, max: 120}
