# Sample data: an emulated virtual machine with two CPU models. It says nothing about KVM.
name: guest
baseline: baremetal
environments:
  baremetal: {}
  guest: {runtime: qemu, emulate: true, kvm: false, memory: 1G, disk: 256M, cpu: [max, Nehalem]}
benchmarks:
  - dgemm-guest: {tool: micro-dgemm, n: 128, passes: 4}
repeats: 6
warmup: 0
