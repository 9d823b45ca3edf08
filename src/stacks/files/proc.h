/* What /proc says about a process. A `proc_id` is the id of any of its living threads. */
#pragma once

#include <sys/types.h>

#include "stacks/elf/bytes.h"
#include "stacks/files/root.h"

/* The way to a process's files. */
struct proc {
	uint32_t pid;
	uint32_t id;        /* the pid, unless the leader has exited */
	uint32_t inner_pid; /* 0 unless the recorder said */
	uint64_t serial;    /* another after each exec; never 0 */
	struct roots *roots;
	struct root *root;
};

static inline void proc_update_root(struct proc *proc)
{
	roots_update(proc->roots, proc->id, &proc->root);
}

/* Executable memory. */
struct mapping {
	uint64_t start, size, file_offset;
	const char *path; /* as the kernel gives it: also "[vdso]", "//anon", "... (deleted)" */
	uint32_t device_major, device_minor;
	uint64_t inode;
	/* In place of those, if the kernel tells of a mapping a second time. */
	struct bytes build_id;
	uint64_t time_ns; /* when it was made, if that is known */
	/* From /proc: the mappings next to it, if they are of files and not executable. */
	const struct mapping *before, *after;
};

enum proc_answer {
	PROC_READ,
	PROC_GONE,
	PROC_STUCK /* holding the lock on its memory map */
};

typedef void mapping_visitor(void *context, const struct mapping *mapping);

/* Visits the executable mappings, and sets proc->id. After PROC_STUCK, the next call may give them
 * as they were some time before. */
enum proc_answer proc_each_mapping(struct proc *proc, mapping_visitor *visit, void *context);
/* An O_PATH descriptor of the very file that is mapped there, or -1. */
int proc_find_mapped(uint32_t proc_id, const struct mapping *mapping);

struct proc_identity {
	uint32_t inner_pid;
	uid_t uid;
	uint64_t start_unix_ns;
};

bool proc_read_identity(uint32_t proc_id, struct proc_identity *identity);
/* The start of "cmdline", as it is. It may hold secrets. The caller frees it. */
char *proc_read_arguments(uint32_t proc_id, size_t *size);
/* With spaces between the words, or NULL. It may hold secrets. The caller frees it. */
char *proc_read_command_line(uint32_t proc_id);
