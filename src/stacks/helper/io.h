/* Whatever can block on a target: its files, which may lie on a stalled NFS or FUSE mount, and what
 * takes the lock on its memory map. A process that is stuck is just what people record.
 *
 * A trusted helper does this and parses nothing. We hold only O_PATH descriptors of such files,
 * which never block, not even when they are closed. */
#pragma once

#include <sys/stat.h>

#include "stacks/helper/helper.h"

struct proc_path {
	char text[80];
};

/* A `proc_id` is the id of any living thread of the process. */
struct proc_path proc_path(uint32_t proc_id, const char *name);

struct io_call {
	helper_job *job;
	struct bytes request;
	int fd;
	uint32_t pid;     /* whose memory map it locks; or 0 */
	uint64_t subject; /* what else it could block on, as a hash */
	bool may_be_late; /* the reply to an earlier call of this kind is as good */
};

/* Optional: the helper is a fork, so it is smallest if it starts early. */
void io_start(void);

/* False if it stalled. That helper is set aside until it gets through, and meanwhile the same job
 * on the same pid and subject fails at once. */
bool io_run(const struct io_call *call, struct message *reply);

/* As fstatat() with AT_EMPTY_PATH, but from what the kernel has cached. */
bool io_status(int fd, const char *path, struct stat *status);
/* As pread(). */
ssize_t io_read(int path_fd, void *buffer, size_t size, uint64_t offset);
/* The file opened and wrapped for a helper, or -1. errno is ENOEXEC unless it starts as ELF does,
 * so that a parser can never be talked into reading other files. */
int io_open_elf(int path_fd, uint64_t start);
/* The nearest page at or before the offset that begins as an ELF file does, or 0. */
uint64_t io_find_elf(int path_fd, uint64_t offset);
