# Each number: its value as printed, its unit, what it is, and where the text states it.
# The values inside the paper's figure were not available, and are not here.
paper: D
citation: >-
  C. Yong, G.-W. Lee and E.-N. Huh, "Proposal of container-based HPC structures and performance
  analysis".
testbed: Two Xeon E5-2620 hosts with 16 GB, 10 Gb/s switch; Docker 17.03, Singularity 2.3.1, MPICH 3.2.
numbers:
  hpl-calico: ["1.3", "%", "HPL lost over Calico, roughly", "Section 5, on Fig. 2"]
  hpl-overlay: ["14.2", "%", "The most HPL lost over a swarm or etcd overlay", "Section 5, on Fig. 2"]
