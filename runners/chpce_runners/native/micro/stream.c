/* Memory bandwidth, by the four kernels of McCalpin's STREAM. */
#include "turns.h"

#include <float.h>
#include <math.h>

/* A pass multiplies the arrays by 2s + s^2. This scalar makes that factor just above 1, so a lost
 * pass is detected and MOST_PASSES do not overflow. */
#define SCALAR 0.4143

/* Every loop has the same static schedule, so a thread works on the pages that it touched first. */
#ifndef TURNS
#define EACH_ELEMENT _Pragma("omp parallel for schedule(static)") for (long i = 0; i < n; i++)
#else
/* Each thread takes this part of its share. */
static long part, parts = 1;

static inline long part_edge(long n, long edge)
{
    long all = parts * omp_get_num_threads(), before = parts * omp_get_thread_num() + edge;
    return before == all ? n : n / all * before / 8 * 8;
}

#define EACH_ELEMENT \
    _Pragma("omp parallel") \
    for (long i = part_edge(n, part), end = part_edge(n, part + 1); i < end; i++)
#endif

static KERNEL void stream_copy(double *a, double *b, double *c, long n)
{
    (void)b;
    EACH_ELEMENT c[i] = a[i];
}

static KERNEL void stream_scale(double *a, double *b, double *c, long n)
{
    (void)a;
    EACH_ELEMENT b[i] = SCALAR * c[i];
}

static KERNEL void stream_add(double *a, double *b, double *c, long n)
{
    EACH_ELEMENT c[i] = a[i] + b[i];
}

static KERNEL void stream_triad(double *a, double *b, double *c, long n)
{
    EACH_ELEMENT a[i] = b[i] + SCALAR * c[i];
}

static const struct {
    const char *name;
    void (*run)(double *a, double *b, double *c, long n);
    int arrays;
} kernels[] = {
    {"copy", stream_copy, 2},
    {"scale", stream_scale, 2},
    {"add", stream_add, 3},
    {"triad", stream_triad, 3},
};
enum { KERNELS = sizeof kernels / sizeof *kernels };

/* Adjacent elements differ, so that a misplaced one is detected. */
static double first_value(long i)
{
    return 1 + (int)(i & 1023);
}

static KERNEL void stream_fill(double *a, double *b, double *c, long n)
{
    EACH_ELEMENT {
        a[i] = first_value(i);
        b[i] = c[i] = -1;
    }
}

static KERNEL long stream_check(const double *a, const double *b, const double *c, long n,
                                long passes)
{
    double growth = SCALAR * (2 + SCALAR), before_last = pow(growth, (double)passes - 1);
    double tolerance = 8 * DBL_EPSILON * (double)passes;
    long wrong = 0;
#pragma omp parallel for schedule(static) reduction(+ : wrong)
    for (long i = 0; i < n; i++) {
        double x = first_value(i) * before_last, limit = tolerance * x;
        wrong += !((fabs(a[i] - growth * x) <= limit) & (fabs(b[i] - SCALAR * x) <= limit) &
                   (fabs(c[i] - (1 + SCALAR) * x) <= limit));
    }
    return wrong;
}

#ifdef TURNS
/* Elements for each thread, which take about half a millisecond. */
#define SMALLEST_PART (1L << 18)

/* Returns a kernel's time. A turn is a part of it. Where the arrays fit the caches, a turn is whole
 * passes instead, after an untimed one that refills them. */
static double time_in_turns(int kernel, int new_turn, double *a, double *b, double *c, long n)
{
    int cached = fits_cache(3 * (size_t)n * sizeof(double));
    if (cached && kernel == 0 && new_turn) {
        next_turn();
        for (int k = 0; k < KERNELS; k++)
            kernels[k].run(a, b, c, n);
        untimed_passes++;
    }
    double seconds = 0;
    parts = cached ? 1 : parts_of_pass(n / omp_get_max_threads(), SMALLEST_PART);
    for (part = 0; part < parts; part++) {
        if (!cached)
            next_team_turn();
        double start = now();
        kernels[kernel].run(a, b, c, n);
        seconds += now() - start;
    }
    part = 0;
    return seconds;
}
#endif

int main(int argc, char **argv)
{
    (void)argc;
    take_arguments("stream", argv,
                   (const char *[]){"threads", "array_size", "passes", "statistic", NULL});
    long threads = number_argument("threads", 1, INT_MAX);
    long n = number_argument("array_size", 1024, MOST_BYTES) / (long)sizeof(double);
    long passes = number_argument("passes", 1, MOST_PASSES);
    enum statistic statistic = statistic_argument();
    IN_TURNS(start_turns());

    size_t bytes = (size_t)n * sizeof(double);
    double *a = allocate_in_turns(bytes), *b = allocate_in_turns(bytes);
    double *c = allocate_in_turns(bytes);
    double *seconds = allocate(KERNELS * (size_t)passes * sizeof(double));
    report_start(1, 1, team_size(), threads);
    stream_fill(a, b, c, n);

    for (long pass = 0; pass < passes; pass++)
        for (int k = 0; k < KERNELS; k++) {
#ifdef TURNS
            seconds[k * passes + pass] = time_in_turns(k, starts_turn(pass, passes), a, b, c, n);
#else
            double start = now();
            kernels[k].run(a, b, c, n);
            seconds[k * passes + pass] = now() - start;
#endif
        }
    IN_TURNS(end_turns());

    for (int k = 0; k < KERNELS; k++) {
        double time = summarise(statistic, seconds + k * passes, passes);
        report_value(kernels[k].name, 1e-9 * kernels[k].arrays * (double)bytes / time, "GB/s", "");
    }
    return report_end(stream_check(a, b, c, n, passes + untimed_passes), "array elements");
}
