# Each number: its value as printed, its unit, what it is, and where the text states it.
# The values inside the paper's figures were not available, and are not here.
paper: E
citation: >-
  A. Ermakov and A. Vasyukov, "Testing Docker performance for HPC applications", IOSR Journal of
  Computer Engineering 20.1 (2018), 36-43.
testbed: Two 6-core i7-5820K hosts with 64 GB, QDR InfiniBand and 100 Mb/s Ethernet; means of 10 runs.
numbers:
  linpack-peak: ["90", "%", "Linpack's share of theoretical peak", "Section 5.1, on Fig. 5"]
  linpack-cpu-model: ["5", times, "The most that a VM's CPU model slows Linpack", "Section 5.1, on Fig. 6"]
  hpl-ethernet: ["2.5", times, "HPL's slowdown on Ethernet against InfiniBand, roughly", "Section 5.2, on Fig. 7"]
  hpl-virtio: ["15", "%", "HPL lost in KVM with virtio, roughly", "Section 5.2, on Fig. 8"]
  hpl-rtl8139: ["5", times, "HPL's slowdown in KVM with rtl8139, nearly", "Section 5.2, on Fig. 9"]
  foam-ethernet: ["10", times, "interFoam's slowdown on Ethernet against InfiniBand, nearly", "Section 5.3, on Fig. 11"]
  foam-bridge: ["20", "%", "What a bridge costs interFoam on InfiniBand, roughly", "Section 5.3, on Fig. 12"]
  foam-kvm: ["2", times, "The bound above which interFoam is slower in KVM than in Docker", "Section 5.3, on Fig. 13"]
  speed-ethernet-setup: ["100", MB/s, "The Ethernet's speed as the setup gives it", Section IV]
  speed-ethernet: ["100", Mb/s, "The Ethernet's speed everywhere else", "Section 5.2, on Fig. 7"]
