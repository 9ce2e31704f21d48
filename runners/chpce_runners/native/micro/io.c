/* File throughput by access pattern, file size and record size. Each thread has its own file. */
#include "turns.h"

#include <fcntl.h>
#include <unistd.h>

#define MOST_RECORD_BYTES (1L << 30)
#define MOST_RECORDS (1L << 28)
/* One word in each 4 KiB holds its offset, so that a filesystem cannot deduplicate blocks. */
#define STAMP_SPACING 512

enum pattern { SEQUENTIAL, RANDOM, STRIDED, PATTERNS };
enum direction { WRITE, READ, DIRECTIONS };
static const char *const metrics[PATTERNS][DIRECTIONS] = {
    {"sequential_write", "sequential_read"},
    {"random_write", "random_read"},
    {"strided_write", "strided_read"},
};

struct file {
    int descriptor;
    uint64_t *out, *in;
    long wrong;
};

static const char *directory;
static long use_fsync, use_direct, drop_cache, stride, passes;
static enum statistic statistic;
static int team;
static struct file *files;

static size_t record_size;
static int records, *order;
/* Counts the write passes, so that a read of stale content is detected. */
static uint64_t generation;

#define EACH_FILE _Pragma("omp parallel for schedule(static)") for (int t = 0; t < team; t++)

__attribute__((noreturn)) static void fail(const char *action, const char *remedy)
{
    int error = errno;
    /* The first thread to fail ends the process; exit must not run twice. */
    static int failing;
    while (__atomic_exchange_n(&failing, 1, __ATOMIC_SEQ_CST))
        pause();
    refuse("cannot %s in %s: %s; %s", action, directory, strerror(error), remedy);
}

static void open_file(struct file *file)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/chpce-micro-io-XXXXXX", directory);
    file->descriptor = mkstemp(path);
    if (file->descriptor < 0)
        fail("create a file", "set `directory` to a folder that you can write to");
    /* Nothing is left behind, however the trial ends. */
    unlink(path);
    if (use_direct && fcntl(file->descriptor, F_SETFL, O_DIRECT) != 0)
        fail("use direct I/O", "set `direct: false`, or choose another filesystem");
}

static void transfer(struct file *file, enum direction direction, int record)
{
    for (size_t done = 0; done < record_size;) {
        off_t offset = (off_t)((size_t)record * record_size + done);
        size_t rest = record_size - done;
        ssize_t moved = direction == WRITE
                            ? pwrite(file->descriptor, (char *)file->out + done, rest, offset)
                            : pread(file->descriptor, (char *)file->in + done, rest, offset);
        if (moved == 0)
            errno = ENODATA;
        if (moved > 0)
            done += (size_t)moved;
        else if (errno != EINTR)
            fail(direction == WRITE ? "write" : "read",
                 use_direct && errno == EINVAL ? "direct I/O needs records of whole disk blocks"
                                               : "check the filesystem and its free space");
    }
}

static uint64_t stamp_of(const struct file *file, int record, size_t word)
{
    uint64_t place = ((uint64_t)(file - files) * records + record) * record_size + word;
    return place + generation * 0x9e3779b97f4a7c15u;
}

static void put_stamps(struct file *file, int record)
{
    for (size_t word = 0; word < record_size / 8; word += STAMP_SPACING)
        file->out[word] = stamp_of(file, record, word);
}

static void flush(struct file *file)
{
    if (fsync(file->descriptor) != 0)
        fail("fsync", "check the filesystem and its free space");
}

#ifdef TURNS
#define MOST_REHEARSED_BYTES (1UL << 26)

/* Frees the blocks in this side's turn, or another side's fsync would pay for that. */
static void empty_files(void)
{
    for (int t = 0; in_turns && t < team; t++)
        if (ftruncate(files[t].descriptor, 0) == 0)
            flush(&files[t]);
}

/* The sides need more memory together than one has just freed, and a virtual machine's first use
 * of a page costs more than writing it. So the page cache gets its pages once before it is timed.
 * The data is dropped before it reaches the device. */
static void rehearse_write(struct file *file)
{
    for (int record = 0; record < records && record * record_size < MOST_REHEARSED_BYTES; record++)
        transfer(file, WRITE, record);
}

/* A timed phase gets a turn of its own, so that the sides' phases follow each other closely. */
static void begin_phase(int starts_empty)
{
    if (in_turns && starts_empty && !use_direct) {
        EACH_FILE rehearse_write(&files[t]);
        next_turn();
        empty_files();
    }
    next_team_turn();
}
#endif

static KERNEL void io_write(struct file *file)
{
    for (int i = 0; i < records; i++) {
        put_stamps(file, order[i]);
        transfer(file, WRITE, order[i]);
    }
    if (use_fsync)
        flush(file);
}

static KERNEL void io_read(struct file *file)
{
    for (int i = 0; i < records; i++) {
        transfer(file, READ, order[i]);
        file->wrong += file->in[0] != stamp_of(file, order[i], 0);
    }
}

static KERNEL void io_check(struct file *file)
{
    for (int record = 0; record < records; record++) {
        put_stamps(file, record);
        transfer(file, READ, record);
        file->wrong += memcmp(file->in, file->out, record_size) != 0;
    }
}

static double cached_share(const struct file *file)
{
    size_t bytes = (size_t)records * record_size, page = (size_t)sysconf(_SC_PAGESIZE);
    size_t pages = (bytes + page - 1) / page, cached = 0;
    unsigned char *resident = allocate(pages);
    void *view = mmap(NULL, bytes, PROT_READ, MAP_SHARED, file->descriptor, 0);
    if (view == MAP_FAILED || mincore(view, bytes, resident) != 0)
        fail("see what the page cache holds", "set `page_cache: keep`");
    for (size_t i = 0; i < pages; i++)
        cached += resident[i] & 1;
    munmap(view, bytes);
    munmap(resident, pages);
    return (double)cached / (double)pages;
}

/* The kernel may ignore the advice, as it does on tmpfs, so check the result. */
static void leave_page_cache(struct file *file)
{
    flush(file);
    for (int attempt = 0; attempt < 5; attempt++) {
        posix_fadvise(file->descriptor, 0, 0, POSIX_FADV_DONTNEED);
        if (cached_share(file) <= 0.01)
            return;
        usleep(10000);
    }
    refuse("files in %s stay in memory, as on tmpfs; set `workdir` or `directory` to a folder on a "
           "disk, or `page_cache: keep` to measure the cache", directory);
}

static void choose_order(enum pattern pattern)
{
    if (pattern == RANDOM) {
        shuffle(order, records, generation);
        return;
    }
    long step = pattern == STRIDED ? stride : 1, next = 0;
    for (long first = 0; first < step && first < records; first++)
        for (long record = first; record < records; record += step)
            order[next++] = (int)record;
}

static double time_access(enum pattern pattern, enum direction direction)
{
    generation += direction == WRITE;
    choose_order(pattern);
    for (int t = 0; drop_cache && t < team; t++)
        if (pattern != SEQUENTIAL || direction != WRITE) /* that pass starts empty */
            leave_page_cache(&files[t]);
    IN_TURNS(begin_phase(pattern == SEQUENTIAL && direction == WRITE));
    double start = now();
    EACH_FILE (direction == WRITE ? io_write : io_read)(&files[t]);
    double seconds = now() - start;
    IN_TURNS(next_turn());
    return seconds;
}

static void measure(long file_size)
{
    size_t time_bytes = PATTERNS * DIRECTIONS * (size_t)passes * sizeof(double);
    double(*seconds)[DIRECTIONS][passes] = allocate(time_bytes);
    for (long pass = 0; pass < passes; pass++) {
        for (int t = 0; t < team; t++)
            open_file(&files[t]);
        for (enum pattern pattern = SEQUENTIAL; pattern < PATTERNS; pattern++) {
            seconds[pattern][WRITE][pass] = time_access(pattern, WRITE);
            seconds[pattern][READ][pass] = time_access(pattern, READ);
            EACH_FILE io_check(&files[t]);
        }
        IN_TURNS(empty_files());
        for (int t = 0; t < team; t++)
            close(files[t].descriptor);
    }

    char keys[80];
    snprintf(keys, sizeof keys, " file_size=%ld record_size=%zu", file_size, record_size);
    double megabytes = 1e-6 * team * records * (double)record_size;
    for (enum pattern pattern = SEQUENTIAL; pattern < PATTERNS; pattern++)
        for (enum direction direction = WRITE; direction < DIRECTIONS; direction++) {
            double time = summarise(statistic, seconds[pattern][direction], passes);
            report_value(metrics[pattern][direction], megabytes / time, "MB/s", keys);
        }
    munmap(seconds, time_bytes);
}

/* Random content, which a filesystem cannot compress. */
static void make_buffers(struct file *file, size_t bytes)
{
    uint64_t state = (uint64_t)(file - files);
    file->out = allocate(bytes);
    file->in = memset(allocate(bytes), 0, bytes);
    for (size_t word = 0; word < bytes / 8; word++)
        file->out[word] = next_random(&state);
}

int main(int argc, char **argv)
{
    (void)argc;
    take_arguments("io", argv,
                   (const char *[]){"threads", "directory", "file_sizes", "record_sizes", "stride",
                                    "fsync", "direct", "drop_cache", "passes", "statistic", NULL});
    long threads = number_argument("threads", 1, INT_MAX);
    long file_sizes[MOST_SIZES], record_sizes[MOST_SIZES], largest = 0;
    int file_count = list_argument("file_sizes", 8, MOST_BYTES, file_sizes, MOST_SIZES);
    int record_count =
        list_argument("record_sizes", 8, MOST_RECORD_BYTES, record_sizes, MOST_SIZES);
    directory = text_argument("directory");
    stride = number_argument("stride", 2, INT_MAX);
    use_fsync = number_argument("fsync", 0, 1);
    use_direct = number_argument("direct", 0, 1);
    drop_cache = number_argument("drop_cache", 0, 1);
    passes = number_argument("passes", 1, MOST_PASSES);
    statistic = statistic_argument();
    for (int r = 0; r < record_count; r++) {
        if (record_sizes[r] % 8)
            refuse("record_sizes must be multiples of 8, not %ld", record_sizes[r]);
        for (int f = 0; f < file_count; f++)
            if (file_sizes[f] / record_sizes[r] > MOST_RECORDS)
                refuse("a file may have %ld records at most; raise record_sizes", MOST_RECORDS);
        largest = record_sizes[r] > largest ? record_sizes[r] : largest;
    }

    IN_TURNS(start_turns());
    team = team_size();
    files = allocate((size_t)team * sizeof *files);
    EACH_FILE make_buffers(&files[t], (size_t)largest);
    report_start(1, 1, team, threads);
    for (int f = 0; f < file_count; f++)
        for (int r = 0; r < record_count; r++) {
            record_size = (size_t)record_sizes[r];
            records = (int)(file_sizes[f] / record_sizes[r]);
            if (records == 0)
                continue;
            order = allocate((size_t)records * sizeof *order);
            measure(file_sizes[f]);
            munmap(order, (size_t)records * sizeof *order);
        }
    IN_TURNS(end_turns());

    long wrong = 0;
    for (int t = 0; t < team; t++)
        wrong += files[t].wrong;
    return report_end(wrong, "records read back");
}
