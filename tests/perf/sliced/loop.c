/* loop PASSES [sleep|write]: multiplies small matrices, and prints the seconds spent off the CPU. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define N 48

static double a[N][N], b[N][N], c[N][N];
static char page[4096];

static double seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static __attribute__((noinline)) void multiply(void)
{
    for (int i = 0; i < N; i++)
        for (int k = 0; k < N; k++)
            for (int j = 0; j < N; j++)
                c[i][j] += a[i][k] * b[k][j];
}

static void write_through(void)
{
    int file = open("written", O_WRONLY | O_CREAT | O_SYNC, 0600);
    for (int count = 0; count < 500; count++)
        if (write(file, page, sizeof page) < 0)
            exit(1);
}

int main(int count, char **words)
{
    double began = seconds(CLOCK_MONOTONIC) - seconds(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < N * N; i++)
        a[i / N][i % N] = b[i % N][i / N] = i % 7 + count;
    for (long pass = atol(words[1]); pass > 0; pass--)
        multiply();
    if (count > 2 && !strcmp(words[2], "sleep"))
        usleep(100000);
    if (count > 2 && !strcmp(words[2], "write"))
        write_through();
    printf("%.6f\n", seconds(CLOCK_MONOTONIC) - seconds(CLOCK_PROCESS_CPUTIME_ID) - began);
    return c[1][1] < 0;
}
