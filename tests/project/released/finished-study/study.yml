# The release ran this study to its end, into store/. Every program in it is a script in this
# folder, so that its hash is the same on any machine. The scripts print fixed numbers.
environments:
  baremetal: {}
  tuned: {runtime: baremetal, env: {SIDE: b}, smt: false}  # `smt` spells out its default.
  wrapped: {runtime: command, prefix: [wrapper]}
  chpce: {image: host, binds: [/usr/share:ro]}
control: true
benchmarks:
  - solver:
      command: [./solver, "{size}", case.in]
      inputs: [case.in]
      size: [1, 2]
      mpi: false  # Its default, spelled out.
      timeout: 1m
      metrics:
        elapsed: {regex: 'elapsed (\S+)', unit: s, better: lower}
  - stream: {path: ./stream}  # The node fills in one of its parameters.
threads: [1, 2]
repeats: 2
warmup: 0
