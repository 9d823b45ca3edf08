#include "record/perf/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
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

static void drop_first_spill(struct ring *ring)
{
	struct spill *spill = ring->first_spill;

	ring->first_spill = spill->next;
	if (!spill->next)
		ring->last_spill = NULL;
	munmap(spill, sizeof(*spill) + spill->to - spill->from);
}

void ring_close(struct ring *ring)
{
	while (ring->first_spill)
		drop_first_spill(ring);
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

static void copy_out(const struct ring *ring, uint64_t from, size_t size, void *to)
{
	size_t offset = from & (ring->size - 1), first = MIN(size, ring->size - offset);

	memcpy(mempcpy(to, ring->data + offset, first), ring->data, size - first);
}

const struct perf_event_header *ring_peek(struct ring *ring, size_t skip)
{
	uint64_t at = ring->tail + skip;
	const struct spill *spill = ring->first_spill;

	if (at >= ring->head)
		return NULL;
	while (spill && spill->to <= at)
		spill = spill->next;

	size_t offset = at & (ring->size - 1);
	const struct perf_event_header *record =
		(const void *)(spill ? spill->records + (at - spill->from) : ring->data + offset);

	/* Nothing after a record of an impossible size can be found again. */
	if (record->size < sizeof(*record) || record->size % sizeof(*record) ||
	    record->size > MIN(ring->head, spill ? spill->to : UINT64_MAX) - at) {
		ring_consume(ring, skip ? 0 : ring->head - ring->tail);
		return NULL;
	}
	if (spill || record->size <= ring->size - offset)
		return record;
	if (!ring->straight)
		ring->straight = xcalloc(1, UINT16_MAX + 1);
	copy_out(ring, at, record->size, ring->straight);
	return ring->straight;
}

void ring_consume(struct ring *ring, size_t size)
{
	ring->tail += size;
	while (ring->first_spill && ring->first_spill->to <= ring->tail)
		drop_first_spill(ring);
	if (!ring->first_spill)
		__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

size_t ring_spill(struct ring *ring, size_t most)
{
	if (!ring->page)
		return 0;

	uint64_t from = ring->last_spill ? ring->last_spill->to : ring->tail;
	uint64_t to = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

	if (to - from < ring->size / 2 || to - from > most)
		return 0;

	/* Not from the heap, so that the memory goes back as soon as it has been read. */
	struct spill *spill = mmap(NULL, sizeof(*spill) + to - from, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (spill == MAP_FAILED)
		return 0;
	*spill = (struct spill){ .from = from, .to = to };
	copy_out(ring, from, to - from, spill->records);
	__atomic_store_n(&ring->page->data_tail, to, __ATOMIC_RELEASE);
	*(ring->last_spill ? &ring->last_spill->next : &ring->first_spill) = spill;
	ring->last_spill = spill;
	return to - from;
}

size_t ring_spilled_bytes(const struct ring *ring)
{
	return ring->first_spill ? ring->last_spill->to - ring->first_spill->from : 0;
}
