/* Memory bandwidth, by the four kernels of McCalpin's STREAM. */
#include "turns.h"

#include <float.h>
#include <math.h>

/* A pass multiplies the arrays by 2s + s^2. This scalar makes that factor just above 1, so a lost
 * pass is detected and MOST_PASSES do not overflow. */
#define SCALAR 0.4143

/* Every loop has the same static schedule, so a thread works on the pages that it touched first. */
#define EACH_ELEMENT _Pragma("omp parallel for schedule(static)") for (long i = 0; i < n; i++)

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
/* A turn is one kernel. Where the arrays fit the caches, it is whole passes instead, after an
 * untimed one that refills them. */
static void before_kernel(int kernel, long pass, long passes, double *a, double *b, double *c,
                          long n)
{
    if (!fits_cache(3 * (size_t)n * sizeof(double))) {
        next_turn();
    } else if (kernel == 0 && starts_turn(pass, passes)) {
        next_turn();
        for (int k = 0; k < KERNELS; k++)
            kernels[k].run(a, b, c, n);
        untimed_passes++;
    }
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
            IN_TURNS(before_kernel(k, pass, passes, a, b, c, n));
            double start = now();
            kernels[k].run(a, b, c, n);
            seconds[k * passes + pass] = now() - start;
        }
    IN_TURNS(end_turns());

    for (int k = 0; k < KERNELS; k++) {
        double time = summarise_passes(statistic, seconds + k * passes, passes);
        report_value(kernels[k].name, 1e-9 * kernels[k].arrays * (double)bytes / time, "GB/s", "");
    }
    return report_end(stream_check(a, b, c, n, passes + untimed_passes), "array elements");
}
