# Paper A (Kuity and Peddoju): bare metal, cHPCe and KVM on x86 and POWER. It takes weeks.
# Set the partitions, and give each node type its peak_gflops to test the share of peak.
name: paper-a
baseline: baremetal
environments:
  baremetal: {}
  chpce: {image: host}
  kvm: {runtime: qemu, disk: 64G}
benchmarks:
  - startup: {at_threads: [1]}
  - hpcc: {n: 100000, nb: 100, grid: flat}          # The matrix takes 80 GB.
  - dgemm-blocks:
      tool: micro-dgemm
      n: [4096, 8192, 10240, 16384, 32768]
      block: [32, 64, 128, 256, 512, 1024]
      passes: 1
      at_threads: [16]
  - iozone:
      file_sizes: [64MiB, 512MiB, 4GiB, 15GiB]
      record_sizes: [4KiB, 64KiB, 1MiB, 16MiB]
      timeout: 6h
      at_threads: [1]
threads: [4, 8, 16, 24, 32, 48, 56, 64]
repeats: 20
instruments:
  papi: {repeats: 6}                                # A trend needs several runs for its interval.
  tau: {repeats: 6}
cluster:
  slurm: {walltime: 48h}
  node_types:
    x86_64: {partition: x86}
    ppc64le: {partition: power}
