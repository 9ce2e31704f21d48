# Sample data: files on a bind mount and inside the image, past the page cache.
name: disk
baseline: baremetal
environments:
  baremetal: {}
  chpce: {}
  docker: {}
  docker-image: {runtime: docker, io: image}
benchmarks:
  - iozone:
      file_sizes: [4MiB, 16MiB]
      record_sizes: [64KiB, 1MiB]
      operations: [write, read, random_write, random_read, strided_read]
      direct: true
  - fio: {file_size: 4MiB, direct: true}
repeats: {min: 125, max: 250}
