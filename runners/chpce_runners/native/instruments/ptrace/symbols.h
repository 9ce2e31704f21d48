#include <stdint.h>
#include <sys/types.h>

/* Both strings live until the program ends. */
struct place {
    const char *library, *function;
};

/* A thread's executable mappings. All zero is a valid, empty one. */
struct mappings {
    struct mapping *all;
    size_t count;
    int64_t read_at;
};

struct place locate(struct mappings *known, pid_t thread, uint64_t address, int64_t now);
