# Paper C on 2 cores, with HPCC and the micro benchmarks in place of the tools that have no package.
name: paper-c-small
baseline: baremetal
environments:
  baremetal: {}
  lxc: {}
  docker: {io: [bind, image]}
  apptainer: {}
benchmarks:
  - startup: {at_threads: [1]}
  - hpcc-c: {tool: hpcc, n: 1000}
  - micro-stream
  - iozone-c:
      tool: iozone
      file_sizes: [32MiB]
      record_sizes: [64KiB]
      operations: [write, rewrite, read, reread, random_write, random_read]
      direct: true
      at_threads: [1]
  - p2p-c: {tool: micro-p2p, sizes: [1, 4MiB]}
threads: [2]
interleave: slices
repeats: 10
