/* Small workloads, each sensitive to something else: kernels NAME COUNT [NAME COUNT ...] */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t sink;

static void check(int ok, const char *what) {
    if (!ok) {
        perror(what);
        exit(1);
    }
}

static uint64_t next(uint64_t x) { return x * 6364136223846793005u + 1442695040888963407u; }

static void spin(long count) {
    uint64_t x = 1;
    while (count--) x = next(x) ^ (x >> 7);
    sink = x;
}

static void parallel(long count) {
#pragma omp parallel for
    for (int part = 0; part < 64; part++) spin(count / 64);
}

/* An application with a switch of its own, which no list of known variables has. */
static void solve(long count) { spin(getenv("SOLVER_VERIFY") ? 3 * count : count); }

static void allocate(long count) {
    while (count--) {
        volatile char *block = malloc(2048 + count % 7 * 64);
        block[0] = 1;
        free((void *)block);
        spin(40);
    }
}

static void buffers(long count) {
    while (count--) {
        volatile char *block = malloc(100000);
        block[0] = 1;
        free((void *)block);
        spin(400);
    }
}

static void system_calls(long count) {
    while (count--) sink += syscall(SYS_getpriority, 0, 0);
}

static void mostly_spin(long count) {
    while (count--) {
        system_calls(1);
        spin(5000);
    }
}

static void random_access(long count) {
    size_t size = 128 << 20;
    uint64_t x = 1;
    for (int pass = 0; pass < 3; pass++) {
        char *table = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        check(table != MAP_FAILED, "mmap");
        madvise(table, size, MADV_HUGEPAGE);
        for (long i = 0; i < count; i++) table[((x = next(x)) >> 20) % size]++;
        munmap(table, size);
    }
}

static void poll_often(long count) {
    while (count--) usleep(1000);
}

static void close_all(long count) {
    while (count--) {
        for (long fd = sysconf(_SC_OPEN_MAX); fd > 900; fd--) close(fd);
        spin(400000);
    }
}

/* It writes checkpoints to /dev/shm if that has room, and else to the working folder. */
static void checkpoint(long count) {
    static char block[1 << 16];
    struct statvfs shm;
    int fits = !statvfs("/dev/shm", &shm) && shm.f_bavail * shm.f_bsize > 32 << 20;
    int fd = open(fits ? "/dev/shm" : ".", O_TMPFILE | O_WRONLY | O_DSYNC, 0600);
    check(fd >= 0, "open");
    while (count--) {
        check(pwrite(fd, block, sizeof block, count % 256 * sizeof block) > 0, "write");
        spin(50000);
    }
}

static void read_tables(long count) {
    char name[64], block[4096];
    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "/opt/tables/%ld", i);
        int fd = open(name, O_RDONLY);
        check(fd >= 0, name);
        while (read(fd, block, sizeof block) > 0) spin(20000);
        close(fd);
    }
}

static const struct {
    const char *name;
    void (*run)(long);
} kernels[] = {
    {"spin", spin},           {"parallel", parallel},     {"solve", solve},
    {"allocate", allocate},   {"buffers", buffers},       {"calls", system_calls},
    {"few-calls", mostly_spin}, {"random", random_access}, {"poll", poll_often},
    {"close", close_all},     {"checkpoint", checkpoint}, {"tables", read_tables},
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int argc, char **argv) {
    double start = now();
    for (int word = 1; word + 1 < argc; word += 2) {
        size_t k = 0;
        while (strcmp(kernels[k].name, argv[word]))
            check(++k < sizeof kernels / sizeof *kernels, argv[word]);
        kernels[k].run((long)atof(argv[word + 1]));
    }
    printf("elapsed %.6f\n", now() - start);
    return 0;
}
