#include "stacks/helper/io.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/map.h"
#include "base/units.h"

#define LOCK_PATIENCE_NS (100 * NS_PER_MS)
/* Bounds a job that gets on again and again, each time after a long wait. */
#define CALL_LIMIT_NS (2 * NS_PER_S)

enum {
	SET_ASIDE_LIMIT = 64
};

static struct helper *ready;
static struct set_aside {
	uint64_t key;
	struct helper *helper;
} set_aside[SET_ASIDE_LIMIT];
static size_t set_aside_count; /* ever; the oldest gives way */

struct proc_path proc_path(uint32_t proc_id, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%u/%s", proc_id, name);
	return path;
}

static void stop(void)
{
	helper_destroy(TAKE(ready));
	for (size_t i = 0; i < SET_ASIDE_LIMIT; i++)
		helper_destroy(TAKE(set_aside[i].helper));
}

void io_start(void)
{
	static bool stops_at_exit;

	if (!ready)
		ready = helper_create_trusted();
	if (!stops_at_exit)
		stops_at_exit = !atexit(stop);
}

/* HELPER_ENDED if no earlier call is in the way. */
static enum helper_outcome check_set_aside(uint64_t key, struct message *reply)
{
	for (struct set_aside *slot = set_aside; slot < set_aside + SET_ASIDE_LIMIT; slot++) {
		if (!slot->helper || slot->key != key)
			continue;

		enum helper_outcome outcome = helper_late_reply(slot->helper, reply);

		if (outcome != HELPER_STALLED)
			helper_destroy(TAKE(slot->helper));
		return outcome;
	}
	return HELPER_ENDED;
}

bool io_run(const struct io_call *call, struct message *reply)
{
	uint64_t key = hash_mix(hash_mix((uintptr_t)call->job, call->pid), call->subject);
	enum helper_outcome outcome = check_set_aside(key, reply);

	if (outcome == HELPER_REPLIED && !call->may_be_late)
		outcome = HELPER_ENDED;
	/* Somebody may have killed the helper while it was idle. */
	for (int attempt = 0; attempt < 2 && outcome == HELPER_ENDED; attempt++) {
		io_start();
		outcome = helper_call(
			ready,
			&(struct helper_call){ .job = call->job,
					       .request = call->request,
					       .fd = call->fd,
					       .patience_ns = call->pid ? LOCK_PATIENCE_NS : 0,
					       .limit_ns = CALL_LIMIT_NS },
			reply);
		if (outcome == HELPER_REPLIED)
			break;
		helpers_count_failure();

		struct set_aside *slot = &set_aside[set_aside_count++ % SET_ASIDE_LIMIT];

		helper_destroy(slot->helper);
		*slot = (struct set_aside){ .key = key, .helper = TAKE(ready) };
		if (outcome == HELPER_ENDED)
			helper_destroy(TAKE(slot->helper));
	}
	return outcome == HELPER_REPLIED;
}

bool io_status(int fd, const char *path, struct stat *status)
{
	struct statx found;

	if (statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &found))
		return false;
	*status = (struct stat){ .st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
				 .st_ino = found.stx_ino,
				 .st_mode = found.stx_mode,
				 .st_uid = found.stx_uid,
				 .st_size = (off_t)found.stx_size,
				 .st_mtim = { found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec } };
	return true;
}

static bool run_on_file(helper_job *job, int path_fd, struct bytes request, struct message *reply)
{
	struct stat status;

	/* Merely opening a device or a FIFO has effects. */
	return io_status(path_fd, "", &status) && S_ISREG(status.st_mode) &&
	       io_run(&(struct io_call){ .job = job,
					 .request = request,
					 .fd = path_fd,
					 .subject = hash_mix(status.st_dev, status.st_ino) },
		      reply);
}

static int reopen(int path_fd)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", path_fd);

	return open(link, O_RDONLY | O_NONBLOCK);
}

static void read_job(struct bytes request, int path_fd, struct message *reply)
{
	AUTO_CLOSE int fd = reopen(path_fd);
	size_t size = bytes_number(request, 0, 8);
	ssize_t count =
		pread(fd, message_extend(reply, size), size, (off_t)bytes_number(request, 8, 8));

	reply->data.count = count < 0 ? 0 : count;
}

ssize_t io_read(int path_fd, void *buffer, size_t size, uint64_t offset)
{
	uint64_t request[] = { size, offset };
	AUTO_MESSAGE(reply);

	if (!run_on_file(read_job, path_fd, BYTES_OF(request), &reply))
		return -1;
	memcpy(buffer, reply.data.items, reply.data.count);
	return (ssize_t)reply.data.count;
}

static void open_elf_job(struct bytes request, int path_fd, struct message *reply)
{
	AUTO_CLOSE int fd = reopen(path_fd);
	char magic[SELFMAG] = "";
	off_t start = (off_t)bytes_number(request, 0, 8);
	int errnum = fd < 0 || pread(fd, magic, SELFMAG, start) < 0 ? EIO : ENOEXEC;

	if (memcmp(magic, ELFMAG, SELFMAG) == 0)
		reply->fd = helper_wrap_file(fd);
	else
		MESSAGE_ADD(reply, errnum);
}

int io_open_elf(int path_fd, uint64_t start)
{
	AUTO_MESSAGE(reply);
	bool replied = run_on_file(open_elf_job, path_fd, BYTES_OF(start), &reply);

	errno = replied ? (int)bytes_number(message_bytes(&reply), 0, sizeof(int)) : ETIMEDOUT;
	return TAKE_FD(reply.fd);
}

static void find_elf_job(struct bytes request, int path_fd, struct message *reply)
{
	enum {
		PAGE = 4096,
		PAGES_MOST = (256 << 20) / PAGE /* between a file's start and its code */
	};
	AUTO_CLOSE int fd = reopen(path_fd);
	uint64_t start = bytes_number(request, 0, 8) / PAGE * PAGE;
	char magic[SELFMAG];

	for (int i = 0; start && i < PAGES_MOST; i++, start -= PAGE) {
		if (pread(fd, magic, SELFMAG, (off_t)start) != SELFMAG)
			return;
		if (memcmp(magic, ELFMAG, SELFMAG) == 0) {
			MESSAGE_ADD(reply, start);
			return;
		}
	}
}

uint64_t io_find_elf(int path_fd, uint64_t offset)
{
	AUTO_MESSAGE(reply);

	return run_on_file(find_elf_job, path_fd, BYTES_OF(offset), &reply)
		       ? bytes_number(message_bytes(&reply), 0, 8)
		       : 0;
}
