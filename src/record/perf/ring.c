#include "record/perf/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"
#include "record/common/kernel_file.h"
#include "record/perf/event_open.h"
#include "record/perf/event_syscall.h"

static struct error *cannot_lock(int errnum, size_t size)
{
	struct rlimit limit = { 0 };
	struct error *error;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (errnum == EPERM)
		error = error_new(
			"cannot lock a ring of %s: the limit is kernel.perf_event_mlock_kb "
			"(%ld KiB a CPU) plus `ulimit -l` (%s); use a smaller -m, or "
			"grant CAP_IPC_LOCK",
			format_size(size).text,
			kernel_file_number("/proc/sys/kernel/perf_event_mlock_kb", 516),
			format_size(limit.rlim_cur).text);
	else
		error = error_new("cannot lock a ring of %s: %s; use a smaller -m",
				  format_size(size).text, strerror(errnum));
	error->errnum = errnum;
	return error;
}

struct error *ring_open_event(const struct perf_event_attr *attr, int cpu, int *out)
{
	int fd = *out = event_syscall_open(attr, cpu, -1);

	if (fd == -EACCES || fd == -EPERM)
		return error_wrap(event_explain_refusal(), "cannot open perf events");
	if (fd == -EMFILE)
		return error_new("cannot open perf events: too many open files; raise `ulimit -n`");
	return fd < 0 ? error_os(-fd, "cannot open a perf event on CPU %d", cpu) : NULL;
}

struct error *ring_open(struct ring *ring, const struct perf_event_attr *attr, int cpu, size_t size)
{
	size_t page_size = sysconf(_SC_PAGESIZE);
	AUTO_CLOSE int fd = -1;

	TRY(ring_open_event(attr, cpu, &fd));

	uint8_t *memory = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return cannot_lock(errno, size);
	*ring = (struct ring){
		.fd = TAKE_FD(fd), .page = (void *)memory, .data = memory + page_size, .size = size
	};
	return NULL;
}

void ring_close(struct ring *ring)
{
	if (ring->page) {
		munmap(ring->page, ring->data - (uint8_t *)ring->page + ring->size);
		close(ring->fd);
	}
	free(ring->straight);
	*ring = (struct ring){ 0 };
}

size_t ring_refresh(struct ring *ring)
{
	if (ring->page)
		ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	return ring->head - ring->tail;
}

const struct perf_event_header *ring_peek(struct ring *ring, size_t skip)
{
	if (ring->tail + skip >= ring->head)
		return NULL;

	size_t offset = (ring->tail + skip) & (ring->size - 1), before_end = ring->size - offset;
	const struct perf_event_header *record = (const void *)(ring->data + offset);

	/* Nothing after a record of an impossible size can be found again. */
	if (record->size < sizeof(*record) || record->size % sizeof(*record) ||
	    record->size > ring->head - ring->tail - skip) {
		ring_consume(ring, skip ? 0 : ring->head - ring->tail);
		return NULL;
	}
	if (record->size <= before_end)
		return record;
	if (!ring->straight)
		ring->straight = xcalloc(1, UINT16_MAX + 1);
	memcpy(mempcpy(ring->straight, record, before_end), ring->data, record->size - before_end);
	return ring->straight;
}
