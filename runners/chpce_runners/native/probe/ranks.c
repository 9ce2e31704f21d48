/* Preloaded into a program, it reports on the process and ends it before the program's own code.
 *
 * Without CHPCE_PROBE_PLACE it prints where it runs. With it, it also starts the program's own MPI
 * library, and exchanges messages within and between groups of CHPCE_PROBE_GROUP ranks.
 * It is built without mpi.h and linked to nothing, so that it suits any image's C library and MPI.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE = 65536, MESSAGES = 4, MOST_CPUS = 8192, MOST_DESCRIPTORS = 16384, TEXT = 8192 };
enum { MPICH_WORLD = 0x44000000, MPICH_BYTE = 0x4c00010d };

/* A pointer in Open MPI and an int in MPICH. Both are passed in the same way. */
typedef void *handle;
#pragma weak MPI_Init
#pragma weak MPI_Finalize
#pragma weak MPI_Get_library_version
#pragma weak MPI_Comm_rank
#pragma weak MPI_Comm_size
#pragma weak MPI_Sendrecv
#pragma weak ompi_mpi_comm_world
#pragma weak ompi_mpi_byte
extern char ompi_mpi_comm_world[], ompi_mpi_byte[];
int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Get_library_version(char *, int *);
int MPI_Comm_rank(handle, int *), MPI_Comm_size(handle, int *);
int MPI_Sendrecv(void *, int, handle, int, int, void *, int, handle, int, int, handle, void *);

static handle world, byte;
static char line[2 * TEXT];
#define SAY(...) snprintf(line + strlen(line), sizeof line - strlen(line), __VA_ARGS__)

static void say_cpus(const char *name)
{
    static unsigned long words[MOST_CPUS / 8 / sizeof(long)];
    int top = sizeof words / sizeof *words - 1;
    sched_getaffinity(0, sizeof words, (cpu_set_t *)words);
    while (top && !words[top])
        top--;
    SAY(" %s=", name);
    for (; top >= 0; top--)
        SAY("%0*lx", (int)(2 * sizeof(long)), words[top]);
}

static void say_place(void)
{
    const char *kinds[] = {"mnt", "user", "pid", "net", "ipc", "uts"};
    char path[32], boot[37] = "";
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY);
    SAY("chpce-place kernel=%s spaces=", read(file, boot, sizeof boot - 1) > 0 ? boot : "");
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        char link[64] = "";
        snprintf(path, sizeof path, "/proc/self/ns/%s", kinds[i]);
        SAY("%s,", readlink(path, link, sizeof link - 1) > 0 ? link : "");
    }
    /* The first mount that a process sees changes with its root, also without a namespace. */
    char mount[16] = "";
    file = open("/proc/self/mountinfo", O_RDONLY);
    if (read(file, mount, sizeof mount - 1) > 0)
        SAY("%.*s", (int)strcspn(mount, " "), mount);
    say_cpus("cpus");
}

/* Notes the bytes that each TCP socket has received. Returns 0 if the kernel does not count. */
static int count_received(unsigned long long *received)
{
    int sockets = 0, counting = 0;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        struct tcp_info info = {0};
        socklen_t size = sizeof info;
        struct sockaddr_storage peer;
        socklen_t peer_size = sizeof peer;
        if (!getpeername(fd, (struct sockaddr *)&peer, &peer_size))
            sockets += !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
        received[fd] = info.tcpi_bytes_received;
        counting |= info.tcpi_bytes_received || info.tcpi_bytes_acked;
    }
    return counting || !sockets;
}

static void say_interface(const char *name, int fd)
{
    struct sockaddr_in own;
    socklen_t size = sizeof own;
    struct ifaddrs *each;
    if (getsockname(fd, (struct sockaddr *)&own, &size) || own.sin_family != AF_INET ||
        getifaddrs(&each))
        return;
    for (; each; each = each->ifa_next) {
        struct sockaddr_in *address = (struct sockaddr_in *)each->ifa_addr;
        if (address && address->sin_family == AF_INET &&
            address->sin_addr.s_addr == own.sin_addr.s_addr)
            SAY(" %s_interface=%s", name, each->ifa_name);
    }
}

/* Says which percentage of the bytes from one rank came through a TCP socket. */
static void exchange(const char *name, int to, int from)
{
    static char out[MESSAGE], in[MESSAGE];
    static unsigned long long before[MOST_DESCRIPTORS], after[MOST_DESCRIPTORS];
    long status[16];
    count_received(before);
    /* The sender waits for this word, or its bytes might arrive before they are counted. */
    MPI_Sendrecv(out, 1, byte, from, 0, in, 1, byte, to, 0, world, status);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Sendrecv(out, MESSAGE, byte, to, 1, in, MESSAGE, byte, from, 1, world, status);
    if (!count_received(after))
        return;
    unsigned long long total = 0, most = 0;
    int busiest = -1;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        unsigned long long grown = after[fd] - (before[fd] <= after[fd] ? before[fd] : 0);
        total += grown;
        if (grown > most)
            most = grown, busiest = fd;
    }
    SAY(" %s=%llu", name, 100 * total / (MESSAGES * MESSAGE));
    say_interface(name, busiest);
}

static int has_adapter_open(void)
{
    const char *devices[] = {"infiniband/uverbs", "hfi1", "ipath", "cxi", "kgni", "bxi"};
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++) {
        char path[32], link[64] = "";
        if (fcntl(fd, F_GETFD) < 0)
            continue;
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, link, sizeof link - 1) > 0 && !strncmp(link, "/dev/", 5))
            for (size_t i = 0; i < sizeof devices / sizeof *devices; i++)
                if (!strncmp(link + 5, devices[i], strlen(devices[i])))
                    return 1;
    }
    return 0;
}

static int find_handles(void)
{
    static char version[TEXT];
    int length;
    if (ompi_mpi_comm_world) {
        world = ompi_mpi_comm_world, byte = ompi_mpi_byte;
    } else if (MPI_Get_library_version && !MPI_Get_library_version(version, &length) &&
               (strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel"))) {
        world = (handle)MPICH_WORLD, byte = (handle)MPICH_BYTE;
    }
    return world != NULL;
}

static void use_mpi(int group)
{
    int rank, size;
    say_cpus("before");
    MPI_Init(NULL, NULL);
    say_cpus("after");
    if (!find_handles())
        return;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    SAY(" rank=%d size=%d", rank, size);
    if (group >= size || size % group)
        return;
    exchange("between", (rank + group) % size, (rank + size - group) % size);
    int first = rank - rank % group;
    if (group > 1)
        exchange("within", first + (rank + 1) % group, first + (rank + group - 1) % group);
    SAY(" adapter=%d", has_adapter_open());
}

/* Not atoi, which newer C libraries rename. */
static int number(const char *digits)
{
    int value = 0;
    while (digits && *digits)
        value = 10 * value + *digits++ - '0';
    return value ? value : 1;
}

__attribute__((constructor)) static void probe(void)
{
    const char *place = getenv("CHPCE_PROBE_PLACE");
    int starts_mpi = place && MPI_Init;
    unsetenv("LD_PRELOAD"); /* MPI may start helpers. */
    if (place)
        SAY("\nchpce-mpi %s", place);
    else
        say_place();
    if (starts_mpi)
        use_mpi(number(getenv("CHPCE_PROBE_GROUP")));
    SAY(" end\n");
    int failed = write(1, line, strlen(line)) < 0;
    if (!starts_mpi)
        _exit(failed);
    MPI_Finalize();
    exit(failed); /* MPICH takes leave of its launcher only in a handler that this runs. */
}
