# Paper C (Arango, Dernat and Sanabria): LXC, Docker and Singularity on a node with 64 cores and
# 164 GB. Set workdir to a folder on NFS for the paper's bind mount. For its two-node OSU
# figures, run the osu entries with `nodes: 2` and an overlay for Docker, as in paper-d.yml.
name: paper-c
baseline: baremetal
environments:
  baremetal: {}
  lxc: {io: [bind, image]}
  docker: {io: [bind, image]}
  singularity: {io: [bind, image]}
benchmarks:
  - startup: {at_threads: [1]}
  - hpl-c: {tool: hpl, n: 115840}
  - stream
  - iozone-c:
      tool: iozone
      file_sizes: [15GiB]
      record_sizes: [64KiB]
      operations: [write, rewrite, read, reread, random_write, random_read]
      at_threads: [1]
  - osu-bw: {max_size: 4MiB, at_threads: [2]}
  - osu-latency: {min_size: 1, at_threads: [2]}
  # With NAMD's STMV case beside this file, and `gpu: true` in each container's entry:
  # - namd: {config: stmv/stmv.namd, inputs: [.], devices: "0", at_threads: [8]}
threads: [64]
repeats: {min: 10, max: 20}                         # Ten cannot confirm among so many rows.
