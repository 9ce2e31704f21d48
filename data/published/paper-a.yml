# Each number: its value as printed, its unit, what it is, and where the text states it.
# The values inside the paper's tables and figures were not available, and are not here.
paper: A
citation: >-
  A. Kuity and S. K. Peddoju, "Investigating performance metrics for container-based HPC
  environments using x86 and OpenPOWER systems", Journal of Cloud Computing 12, 178 (2023).
testbed: x86 and POWER8 nodes, 10 Gb/s switch, KVM; 4 to 64 threads; medians of 20 runs.
numbers:
  hpl-chpce: ["0.13", "%", "cHPCe's compute penalty at peak, on x86", Abstract]
  peak-x86: ["63.71", "%", "HPL's share of theoretical peak, on x86", "Compute performance, on Table 6"]
  peak-power: ["86.50", "%", "HPL's share of theoretical peak, on POWER", "Compute performance, on Table 6"]
  hpl-vm-x86-abstract: ["20", "%", "The VM's compute overhead, on x86", Abstract]
  hpl-vm-x86: ["21", "%", "The VM's largest HPL overhead, on x86", "Compute performance, on Fig. 2"]
  hpl-vm-power-abstract: ["4.83", "%", "The VM's compute overhead, on POWER", Abstract]
  hpl-vm-power: ["4.82", "%", "The VM's largest HPL overhead, on POWER", "Compute performance, on Fig. 2"]
  latency-chpce: ["3", "%", "The bound on cHPCe's latency overhead", Abstract]
  bandwidth-chpce: ["2", "%", "The bound on cHPCe's bandwidth overhead", Abstract]
  memory-penalty-x86: ["9.68", "%", "The worst memory penalty against the peak reached, on x86", Abstract]
  memory-penalty-power: ["6.64", "%", "The worst memory penalty against the peak reached, on POWER", Abstract]
  pss-baremetal: ["60.25", MB, "Bare metal's median memory use", Time and space analysis]
  pss-chpce: ["15.4", MB, "The PSS that cHPCe adds", Time and space analysis]
  pss-vm: ["231.23", MB, "The PSS that the VM adds", Time and space analysis]
  l3-misses: ["18.57", "%", "POWER's largest saving in DGEMM's L3 data misses, against x86", "Compute performance, DGEMM"]
  block-x86: ["49.23", "%", "DGEMM's spread from the best block size to the worst, on x86", "Compute performance, DGEMM"]
  block-power: ["37.57", "%", "DGEMM's spread from the best block size to the worst, on POWER", "Compute performance, DGEMM"]
  dgemm-turn-power: ["8", threads, "Where StarDGEMM stops rising, on POWER", "Compute performance, on Fig. 5"]
  triad-baremetal-x86: ["13.14125", GB/s, "Best Triad on bare metal, on x86", "Memory performance, on Figs. 8-9"]
  triad-chpce-x86: ["13.14915", GB/s, "Best Triad in the container, on x86", "Memory performance, on Figs. 8-9"]
  triad-vm-x86: ["11.6643", GB/s, "Best Triad in the VM, on x86", "Memory performance, on Figs. 8-9"]
  triad-baremetal-power: ["23.9111", GB/s, "Best Triad on bare metal, on POWER", "Memory performance, on Figs. 8-9"]
  triad-chpce-power: ["24.9417", GB/s, "Best Triad in the container, on POWER", "Memory performance, on Figs. 8-9"]
  triad-vm-power: ["24.84495", GB/s, "Best Triad in the VM, on POWER", "Memory performance, on Figs. 8-9"]
  star-gups-vm-x86: ["61.5", "%", "The VM's largest StarRandomAccess overhead, on x86", "RandomAccess benchmark, on Fig. 11"]
  star-gups-vm-power: ["1.74", "%", "The VM's largest StarRandomAccess overhead, on POWER", "RandomAccess benchmark, on Fig. 11"]
  mpi-gups-vm-x86: ["32.4", "%", "The VM's largest MPIRandomAccess overhead, on x86", "RandomAccess benchmark, on Fig. 12"]
  mpi-gups-vm-power: ["12.64", "%", "The VM's largest MPIRandomAccess overhead, on POWER", "RandomAccess benchmark, on Fig. 12"]
  ptrans-vm-x86: ["81.26", "%", "The VM's largest PTRANS overhead against bare metal, on x86", "Interconnect performance, on Fig. 13"]
  ptrans-vm-chpce-x86: ["81.32", "%", "The same against the container", "Interconnect performance, on Fig. 13"]
