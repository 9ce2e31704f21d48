# Sample data: an emulated virtual machine's start-up and memory. It says nothing about KVM.
name: guest-startup
baseline: baremetal
environments:
  baremetal: {}
  guest-max: {runtime: qemu, emulate: true, kvm: false, memory: 1G, disk: 256M, cpu: max}
benchmarks: [startup]
repeats: 6
warmup: 0
