/* What /proc says about a process. A `proc_id` is the id of any of its living threads. */
#pragma once

#include <sys/types.h>

#include "stacks/process/space.h"

struct proc_path {
	char text[80];
};

struct proc_path proc_path(uint32_t proc_id, const char *name);

enum proc_answer {
	PROC_READ,
	PROC_GONE,
	PROC_STUCK /* holding the lock on its memory map */
};

/* `proc_id` is the thread that showed it, which is not the leader if that has exited. */
typedef void mapping_visitor(void *context, uint32_t proc_id, const struct mapping *mapping);

/* A reading that the process has held up. It goes on, since the lock may never be free for long. */
struct locked_file;

/* Accepts NULL. */
void locked_file_release(void *pointer);

/* Visits the executable mappings. With PROC_STUCK it leaves a reading in *late, for the next call.
 * *late is still set while the mappings of such a reading are visited. */
enum proc_answer proc_each_mapping(uint32_t pid, struct locked_file **late, mapping_visitor *visit,
				   void *context);
/* The very file that is mapped there, or -1. */
int proc_open_mapped(uint32_t proc_id, const struct mapping *mapping);

struct proc_identity {
	uint32_t inner_pid;
	uid_t uid;
	uint64_t start_unix_ns;
};

bool proc_read_identity(uint32_t proc_id, struct proc_identity *identity);
/* With spaces between the words, or NULL. It may hold secrets. The caller frees it. */
char *proc_read_command_line(uint32_t proc_id);

/* Whether "cmdline" or "environ" holds the text. */
bool proc_file_contains(uint32_t proc_id, const char *name, const char *text);
