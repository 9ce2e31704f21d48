/* Recognising the ranks of one MPI job, which a launcher outside starts one by one. */
#include "engine.h"

#include <stdint.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* Returns what the ranks of this job on this node have in common, or NULL without a launcher. */
static const char *launcher_key(void)
{
    /* Open MPI and `srun --mpi=pmix`. The namespace alone may be a hash of only 16 bits. */
    if (getenv("PMIX_NAMESPACE"))
        return format("%s %s", variable("PMIX_NAMESPACE"), variable("PMIX_SERVER_URI2"));
    /* MPICH and `srun --mpi=pmi2`: one process holds the other end of every rank's socket. */
    pid_t proxy = getenv("PMI_FD") ? peer_of(atoi(variable("PMI_FD"))).pid : 0;
    if (proxy)
        return format("%d", proxy);
    if (getenv("PMI_PORT"))
        return variable("PMI_PORT");
    if (getenv("SLURM_STEP_ID"))
        return format("%s.%s", variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"));
    return NULL;
}

/* FNV-1a, including the terminator, so that "ab", "c" and "a", "bc" differ. */
static void mix(uint64_t *hash, const char *text)
{
    do
        *hash = (*hash ^ (unsigned char)(text ? *text : 0)) * 0x100000001b3;
    while (text && *text++);
}

/* Returns the name of the container to share, or NULL for a private one. Commands that ask for
 * different images, mounts or limits never share one. */
const char *shared_name(const struct options *options)
{
    const char *key = options->join ? options->join : options->join_ranks ? launcher_key() : NULL;
    if (!key)
        return NULL;
    uint64_t hash = 0xcbf29ce484222325;
    mix(&hash, key), mix(&hash, options->root), mix(&hash, options->cgroup);
    mix(&hash, options->overlay ? "overlay" : NULL), mix(&hash, options->overlay_folder);
    mix(&hash, options->hostname);
    for (size_t i = 0; i < LIMITS; i++)
        mix(&hash, format("%llu", options->limits[i]));
    for (const struct bind *b = options->binds; b < options->binds + options->bind_count; b++)
        mix(&hash, b->source), mix(&hash, b->target), mix(&hash, b->writable ? "rw" : "ro");
    return format("ranks/%016llx", (unsigned long long)hash);
}

/* Ranks reach their launcher through files, which the image and the private /tmp would hide. */
void bind_launcher_folders(struct options *options)
{
    const char *names[] = {"OMPI_MCA_orte_top_session_dir", "PMIX_SERVER_TMPDIR",
                           "PMIX_DSTORE_21_BASE_PATH", "PMIX_DSTORE_ESH_BASE_PATH"};
    const char *bound = NULL;
    /* These go first, so that they hide none of the user's binds. */
    const struct bind *chosen = options->binds, *end = chosen + options->bind_count;
    options->binds = NULL;
    options->bind_count = 0;
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *folder = variable(names[i]);
        if (*folder == '/' && !access(folder, F_OK) && !(bound && is_below(folder, bound))) {
            add_bind(options, folder, folder, true);
            bound = folder;
        }
    }
    for (; chosen != end; chosen++)
        add_bind(options, chosen->source, chosen->target, chosen->writable);
}
