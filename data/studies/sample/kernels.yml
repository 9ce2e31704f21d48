# Sample data: block sizes, random access, and a command of one's own.
name: kernels
baseline: baremetal
environments: [baremetal, chpce]
benchmarks:
  - dgemm-blocks: {tool: micro-dgemm, n: 512, block: [16, 32, 64, 128, 256], passes: 6}
  - micro-gups: {table_size: 128MiB, passes: 3, at_threads: [1, 2]}
  - compress: {command: [sh, -c, "seq 300000 | gzip | wc -c"]}
interleave: slices
repeats: {min: 20, max: 120}
