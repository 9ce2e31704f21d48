# Sample data: start-up, tear-down and memory of every container runtime.
name: startup
baseline: baremetal
environments: [baremetal, chpce, docker, podman, apptainer, lxc, charliecloud]
benchmarks: [startup]
repeats: {min: 10, max: 20}
