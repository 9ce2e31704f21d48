# Each number: its value as printed, its unit, what it is, and where the text states it.
# The values inside the paper's figures were not available, and are not here.
paper: C
citation: >-
  C. Arango, R. Dernat and J. Sanabria, "Performance evaluation of container-based virtualization
  for high performance computing environments" (2019), arXiv:1709.10140.
testbed: A 64-core Xeon node, 10 Gb/s Ethernet; Docker 17.03 on AUFS, LXC 2.0.9, Singularity 2.2.1.
numbers:
  hpl-docker: ["2.89", "%", "Docker's HPL overhead", "Section 3.2, on Fig. 4"]
  hpl-lxc: ["7.76", "%", "LXC's mean HPL overhead", "Section 3.2, on Fig. 4"]
  hpl-singularity: ["5.42", "%", "Singularity's HPL gain over the host", "Section 3.2, on Fig. 4"]
  write-docker: ["37.28", "%", "Docker's loss in IOzone's write", "Section 3.3, on Fig. 5"]
  read-docker: ["65.25", "%", "Docker's loss in IOzone's read", "Section 3.3, on Fig. 5"]
  read-lxc: ["16.39", "%", "LXC's overhead in IOzone's read", "Section 3.3, on Fig. 5"]
  stream-docker: ["36", "%", "Docker's mean STREAM overhead, roughly", "Section 3.4, on Fig. 7"]
  bandwidth-docker: ["16.96", "%", "Docker's loss of MPI bandwidth at 4 MB, over an overlay", "Section 3.5, on Fig. 8"]
  latency-lxc: ["32", "%", "LXC's latency at 1 B against the host's; the wording leaves open whether as a share or a saving", "Section 3.5, on Fig. 9"]
