# Paper E on 2 cores. Without KVM the guests are emulated, and are then no evidence for any claim.
# DGEMM has no ranks to divide, so it is skipped in the two environments with two containers.
name: paper-e-small
baseline: baremetal
environments:
  baremetal: {}
  docker: {}
  bridged: {runtime: chpce, containers: 2, network: bridge}
  slow: {runtime: chpce, containers: 2, network: bridge, rate: 100mbit}
  model: {runtime: qemu, emulate: true, memory: 1G, disk: 256M, cpu: [max, Nehalem]}
benchmarks:
  - dgemm-e: {tool: micro-dgemm, n: 256, passes: 4, at_threads: [1]}
  - openfoam: {end_time: 0.05}
threads: [2]
repeats: 6
warmup: 0
