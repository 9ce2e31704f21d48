/* Linked into a program, it makes MPI_Init overrule what it was given, as MVAPICH2's does. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdlib.h>

int MPI_Init(int *count, char ***words)
{
    if (getenv("OWN_TRANSPORT"))
        setenv("UCX_TLS", getenv("OWN_TRANSPORT"), 1);
    if (getenv("OWN_CPU")) {
        cpu_set_t set;
        CPU_ZERO(&set);
        CPU_SET(atoi(getenv("OWN_CPU")), &set);
        sched_setaffinity(0, sizeof set, &set);
    }
    return PMPI_Init(count, words);
}
