/* Random updates of a large table. Each thread has its own part, as each rank has in HPCC's
 * StarRandomAccess, so no update is lost in a race and the check is exact. */
#include "turns.h"

struct part {
    uint64_t *words, random;
};

static uint64_t seed_of(int part)
{
    return 0x9e3779b97f4a7c15u * ((uint64_t)part + 1);
}

static KERNEL void gups_update(struct part *part, uint64_t words, long updates)
{
    uint64_t *table = part->words, state = part->random;
    for (long i = 0; i < updates; i++) {
        uint64_t random = next_random(&state);
        table[below(words, random)] += random;
    }
    part->random = state;
}

/* A checksum that weights each word by its index. The expected sum is computed from the random
 * numbers alone, so a lost, repeated or misplaced update is detected. */
static KERNEL int gups_check(const uint64_t *table, uint64_t words, long updates, uint64_t state)
{
    uint64_t found = 0, expected = 0;
    for (uint64_t i = 0; i < words; i++)
        found += (table[i] - i) * (2 * i + 1);
    for (long i = 0; i < updates; i++) {
        uint64_t random = next_random(&state);
        expected += random * (2 * below(words, random) + 1);
    }
    return found == expected;
}

#define EACH_PART _Pragma("omp parallel for schedule(static)") for (int t = 0; t < team; t++)

#ifdef TURNS
static void touch_in_turns(struct part *parts, int team, size_t bytes)
{
    size_t pieces = touch_turns((size_t)team * bytes);
    for (size_t piece = 0; piece < pieces; piece++) {
        next_turn();
        EACH_PART touch_piece(parts[t].words, bytes, piece, pieces);
    }
}

/* Updates for each thread, which take about a quarter of a millisecond. */
#define FEWEST_UPDATES (1L << 14)

/* Returns the time of a pass. A turn is a share of its updates. Where the table fits the caches, a
 * turn is whole passes instead, after the table has been read back into them. */
static double time_in_turns(struct part *parts, int team, uint64_t words, long updates,
                            int new_turn)
{
    size_t bytes = words * sizeof(uint64_t);
    int cached = fits_cache((size_t)team * bytes);
    long turns = cached ? 1 : parts_of_pass(updates, FEWEST_UPDATES);
    double seconds = 0;
    for (long turn = 0; turn < turns; turn++) {
        if (new_turn || turns > 1)
            next_team_turn();
        if (new_turn && cached) {
            EACH_PART warm(parts[t].words, bytes);
        }
        long share = updates * (turn + 1) / turns - updates * turn / turns;
        double start = now();
        EACH_PART gups_update(&parts[t], words, share);
        seconds += now() - start;
    }
    return seconds;
}
#endif

int main(int argc, char **argv)
{
    (void)argc;
    take_arguments("gups", argv, (const char *[]){"threads", "table_size", "updates", "passes",
                                                  "statistic", NULL});
    long threads = number_argument("threads", 1, INT_MAX);
    IN_TURNS(start_turns());
    int team = team_size();
    uint64_t words = (uint64_t)number_argument("table_size", 8L * team, MOST_BYTES) / 8 / team;
    long updates = number_argument("updates", 1, INT_MAX);
    long passes = number_argument("passes", 1, MOST_PASSES);
    enum statistic statistic = statistic_argument();

    struct part *parts = allocate((size_t)team * sizeof *parts);
    double *seconds = allocate((size_t)passes * sizeof(double));
    for (int t = 0; t < team; t++)
        parts[t] = (struct part){allocate(words * sizeof(uint64_t)), seed_of(t)};
    IN_TURNS(touch_in_turns(parts, team, words * sizeof(uint64_t)));
    report_start(1, 1, team, threads);
    EACH_PART {
        for (uint64_t i = 0; i < words; i++)
            parts[t].words[i] = i;
    }

    for (long pass = 0; pass < passes; pass++) {
#ifdef TURNS
        seconds[pass] = time_in_turns(parts, team, words, updates, starts_turn(pass, passes));
#else
        double start = now();
        EACH_PART gups_update(&parts[t], words, updates);
        seconds[pass] = now() - start;
#endif
    }
    IN_TURNS(end_turns());

    int right = 0;
#pragma omp parallel for schedule(static) reduction(+ : right)
    for (int t = 0; t < team; t++)
        right += gups_check(parts[t].words, words, passes * updates, seed_of(t));
    double time = summarise(statistic, seconds, passes);
    report_value("gups", 1e-9 * team * (double)updates / time, "GUP/s", "");
    return report_end(team - right, "parts of the table");
}
