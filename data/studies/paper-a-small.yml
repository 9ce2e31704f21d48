# Paper A on 2 cores. Without KVM the guest is emulated, and is then no evidence for any claim.
name: paper-a-small
baseline: baremetal
environments:
  baremetal: {}
  chpce: {image: host}
  guest: {runtime: qemu, emulate: true, memory: 1G, disk: 256M}
benchmarks:
  - startup: {at_threads: [1]}
  - hpcc: {n: 500, nb: 100, grid: flat}
  - dgemm-blocks: {tool: micro-dgemm, n: 256, block: [16, 64, 256], passes: 4, at_threads: [1]}
  - iozone: {file_sizes: [4MiB, 16MiB], record_sizes: [64KiB, 1MiB], direct: true, at_threads: [1]}
threads: [1, 2]
repeats: 6
warmup: 0
instruments:
  tau: {repeats: 4}
