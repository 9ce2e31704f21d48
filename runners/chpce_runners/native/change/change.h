/* chpce-change 'ACTION ARGUMENT'... -- COMMAND...
 *
 * Makes each change to its own process, and then becomes the command. A change that does not take
 * effect ends it with status 125. The arguments were checked by changes/syntax.py.
 */
#pragma once
#include "../engine/engine.h"

/* variables.c */
void set_variable(char *assignment);
void unset_variable(char *name);
void add_preload(char *library);
void remove_preload(char *library);
void add_search_folder(char *folder);

/* process.c */
void set_cpus(char *lists);
void set_rlimit(char *assignment);
void set_nice(char *value);
void set_policy(char *name);
void set_timer_slack(char *nanoseconds);
void set_thp(char *state);
void set_memory_policy(char *policy);
void set_mitigation(char *assignment);

/* filter.c */
void add_filter(char *steps);
double time_filter_step(void);

/* isolation.c */
void unshare_namespaces(char *names);
void set_shm_size(char *bytes);
void mount_copy(char *assignment);
void mount_overlay(char *folder);
void use_own_loopback(char *mtu);
void set_cpu_quota(char *cores);
void set_memory_limit(char *bytes);
void enter_limits(void);
