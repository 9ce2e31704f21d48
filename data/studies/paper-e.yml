# Paper E (Ermakov and Vasyukov): Docker and KVM on one and on two hosts with 6 cores, Ethernet and
# InfiniBand. Set the hosts. cHPCe stands in for Docker on the bridge and on the slow link, since
# Docker's own bridge does not reach another host.
name: paper-e
baseline: baremetal
environments:
  baremetal: {}
  smt: {runtime: baremetal, smt: true}
  library: {runtime: baremetal, mpi: [openmpi, mpich]}
  fabric: {runtime: baremetal, fabric: [tcp, rdma]}
  docker: {}
  container: {runtime: chpce, fabric: tcp, network: [host, bridge]}
  slow: {runtime: chpce, fabric: tcp, network: bridge, rate: 100mbit}
  kvm: {runtime: qemu, nic: [virtio, rtl8139]}
  model: {runtime: qemu, cpu: [Haswell, SandyBridge, Nehalem]}
benchmarks:
  - linpack: {memory: 25%, at_threads: [6]}         # The paper gives none of its sizes.
  - hpl-e: {tool: hpl, memory: 25%}
  - openfoam: {refinements: 2, timeout: 12h}
  - p2p-e: {tool: micro-p2p}                        # Built with each MPI; xhpl has only its own.
threads: [6, 12]
nodes: [1, 2]
repeats: {min: 10, max: 20}                         # Ten cannot confirm among so many rows.
cluster:
  ssh: [n1, n2]
