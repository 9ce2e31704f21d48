# Sample data: HPL on the libraries of a Debian image, measured again and again with --fresh.
# data/sample/README.md tells how the image was made, and how it changed.
name: blas
baseline: baremetal
environments:
  baremetal: {}
  debian: {runtime: chpce, image: ~/images/debian, programs: node}
benchmarks:
  - hpl: {n: 600}
repeats: 8
instruments:
  cachegrind: {repeats: 2}
  tau: {repeats: 3, callpath: 0}
