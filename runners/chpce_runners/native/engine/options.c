/* The command line. It is written by programs, so every value is a word of its own. */
#include "engine.h"

#include <ctype.h>

static const char USAGE[] =
    "usage: chpce-engine [CONTAINER] [COMMAND] [--join-ranks | --join KEY] -- PROGRAM...\n"
    "       chpce-engine [CONTAINER] [--label TEXT] --start NAME | --hold NAME\n"
    "       chpce-engine [COMMAND] --enter NAME -- PROGRAM...\n"
    "       chpce-engine --describe NAME | --stop NAME\n"
    "CONTAINER: --root FOLDER, --bind SOURCE TARGET, --ro-bind SOURCE TARGET,\n"
    "           --overlay, --overlay-folder FOLDER, --cgroup FOLDER, --hostname NAME,\n"
    "           --memory-limit BYTES, --cpu-limit MILLICORES, --pids-limit COUNT\n"
    "COMMAND:   --cwd FOLDER, --env NAME=VALUE, --cpus LIST, --memory-nodes LIST";

static char *value(char ***words, const char *option)
{
    if (!**words)
        refuse("%s lacks a value\n%s", option, USAGE);
    return *(*words)++;
}

static unsigned long long positive(const char *text, const char *option)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || !number || number > LLONG_MAX / 100)
        refuse("%s needs a positive whole number, not '%s'", option, text);
    return number;
}

void add_bind(struct options *options, const char *source, const char *target, bool writable)
{
    if (*target != '/' || !target[strspn(target, "/.")])
        refuse("the target of a bind must be an absolute path other than /, not '%s'", target);
    options->binds = realloc(options->binds, (options->bind_count + 1) * sizeof(struct bind));
    if (!options->binds)
        fail("cannot allocate memory");
    options->binds[options->bind_count++] = (struct bind){source, target, writable};
}

static void parse_option(const char *option, char ***words, struct options *options)
{
    const struct {
        const char *name, **text;
        enum action action;
    } texts[] = {
        {"--root", &options->root, RUN},
        {"--overlay-folder", &options->overlay_folder, RUN},
        {"--cgroup", &options->cgroup, RUN},
        {"--hostname", &options->hostname, RUN},
        {"--cwd", &options->cwd, RUN},
        {"--cpus", &options->cpus, RUN},
        {"--memory-nodes", &options->memory_nodes, RUN},
        {"--join", &options->join, RUN},
        {"--label", &options->label, RUN},
        {"--start", &options->instance, START},
        {"--hold", &options->instance, HOLD}, /* only until standard input ends */
        {"--enter", &options->instance, ENTER},
        {"--stop", &options->instance, STOP},
        {"--describe", &options->instance, DESCRIBE},
    };
    const char *limits[LIMITS] = {"--memory-limit", "--cpu-limit", "--pids-limit"};

    for (size_t i = 0; i < COUNT(texts); i++) {
        if (!strcmp(option, texts[i].name)) {
            *texts[i].text = value(words, option);
            options->action = texts[i].action == RUN ? options->action : texts[i].action;
            return;
        }
    }
    for (size_t i = 0; i < LIMITS; i++) {
        if (!strcmp(option, limits[i])) {
            options->limits[i] = positive(value(words, option), option);
            return;
        }
    }
    if (!strcmp(option, "--bind") || !strcmp(option, "--ro-bind")) {
        const char *source = value(words, option);
        add_bind(options, source, value(words, option), !strcmp(option, "--bind"));
    } else if (!strcmp(option, "--env")) {
        char *assignment = value(words, option);
        if (*assignment == '=' || !strchr(assignment, '=') || putenv(assignment))
            refuse("--env needs NAME=VALUE, not '%s'", assignment);
    } else if (!strcmp(option, "--overlay")) {
        options->overlay = true;
    } else if (!strcmp(option, "--join-ranks")) {
        options->join_ranks = true;
    } else {
        refuse("unknown option '%s'\n%s", option, USAGE);
    }
}

static void check_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-", name[length])))
        length++;
    if (!length || length > 64 || name[length])
        refuse("'%s' cannot name an instance\nUse up to 64 of A-Z, a-z, 0-9 and ._-", name);
}

void parse_options(char **words, struct options *options)
{
    *options = (struct options){.root = "/", .cwd = "/", .label = ""};
    while (*words && strcmp(*words, "--")) {
        const char *option = *words++;
        parse_option(option, &words, options);
    }
    options->command = *words ? words + 1 : words;
    options->overlay |= options->overlay_folder != NULL;
    if (options->cgroup && *options->cgroup != '/')
        refuse("--cgroup must start with /, as in /proc/self/cgroup, not '%s'", options->cgroup);
    if (options->instance)
        check_name(options->instance);
    if (strlen(options->label) >= sizeof ((struct handshake *)0)->label)
        refuse("the label is longer than %zu bytes", sizeof ((struct handshake *)0)->label - 1);
    bool takes_command = options->action == RUN || options->action == ENTER;
    if (takes_command != (*options->command != NULL))
        refuse("%s\n%s", takes_command ? "no command follows --" : "no command fits here", USAGE);
}
