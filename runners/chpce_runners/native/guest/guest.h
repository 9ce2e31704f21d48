/* The only process of a fresh guest: its init, and the agent that the host talks to.
 *
 * A message is one byte of kind, four bytes of length (little-endian) and a payload. A request's
 * payload is a list of words, each ended by NUL; the first names the operation. The agent answers
 * with any number of STDOUT and STDERR messages, and then with DONE or FAILED.
 */
#ifndef CHPCE_GUEST_H
#define CHPCE_GUEST_H

#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum kind { STDOUT = 'o', STDERR = 'e', DONE = 'k', FAILED = 'f' };

/* The user whom commands run as, and who owns the files that are copied in. */
extern uid_t user_id;
extern gid_t group_id;

/* channel.c */
bool open_channel(void);
char **receive_request(void); /* NULL once the host has gone. Valid until the next call. */
void send_message(enum kind kind, const void *payload, size_t size);
bool write_all(int descriptor, const void *data, size_t size);
double now(void);

/* An operation returns true, after setting `answer` if it has one, or returns `failure(...)`. */
extern char answer[8192];
bool failure(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* system.c */
bool make_folders(const char *path);
bool op_mount(char **words);
bool op_bind(char **words);
bool op_find_root(char **words);
bool op_enter(char **words);
bool op_link(char **words);
bool op_write(char **words);
bool op_read(char **words);
bool op_preload(char **words);
bool op_hostname(char **words);
bool op_address(char **words);

/* files.c */
bool op_copy_in(char **words);
bool op_copy_out(char **words);
bool op_folder(char **words);
bool op_remove(char **words);

/* command.c */
bool op_user(char **words);
bool op_limit(char **words);
bool op_run(char **words);

#endif
