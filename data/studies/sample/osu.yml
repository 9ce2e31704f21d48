# Sample data: OSU's latency and bandwidth within one node.
name: osu
baseline: baremetal
environments: [baremetal, chpce]
benchmarks:
  - osu-latency: {iterations: 200}
  - osu-bw: {iterations: 10}
threads: [2]
repeats: 20
