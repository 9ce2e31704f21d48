/* A stand-in for libpapi on a processor with two counters. Each event has one fixed count. */
#include <string.h>

static const struct {
    const char *name;
    long long count;
} known[] = {
    {"PAPI_TOT_CYC", 4000}, {"PAPI_TOT_INS", 8000}, {"PAPI_RES_STL", 1000},
    {"PAPI_L1_DCM", 160},   {"PAPI_L2_DCM", 40},    {"PAPI_L3_DCM", 0},
};

static struct {
    int size, multiplexed;
    long long counts[8];
} sets[256];
static int made;

int PAPI_get_opt(void) { return 0x07020000; }
int PAPI_library_init(int version) { return version; }
int PAPI_thread_init(void) { return 0; }
int PAPI_multiplex_init(void) { return 0; }
int PAPI_assign_eventset_component(void) { return 0; }
int PAPI_set_opt(void) { return 0; }
int PAPI_start(void) { return 0; }
int PAPI_cleanup_eventset(void) { return 0; }
int PAPI_destroy_eventset(void) { return 0; }
const char *PAPI_strerror(int status) { return status == -8 ? "It does not fit" : "No such event"; }

int PAPI_create_eventset(int *set)
{
    memset(&sets[*set = made++ % 256], 0, sizeof *sets);
    return 0;
}

int PAPI_set_multiplex(int set)
{
    sets[set].multiplexed = 1;
    return 0;
}

int PAPI_add_named_event(int set, const char *name)
{
    for (unsigned i = 0; i < sizeof known / sizeof *known; i++)
        if (!strcmp(name, known[i].name)) {
            if (sets[set].size == 2 && !sets[set].multiplexed)
                return -8;
            sets[set].counts[sets[set].size++] = known[i].count;
            return 0;
        }
    return -7;
}

int PAPI_read(int set, long long *counts)
{
    memcpy(counts, sets[set].counts, sets[set].size * sizeof *counts);
    return 0;
}

int PAPI_stop(int set, long long *counts) { return PAPI_read(set, counts); }
