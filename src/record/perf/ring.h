/* One perf event with its mapped ring, read in place. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A zeroed one is closed. */
struct ring {
	int fd;
	struct perf_event_mmap_page *page;
	uint8_t *data;
	size_t size;
	uint64_t head, tail;
	void *straight; /* a copy of the record that wraps around the end */
};

/* For one that is to write to another's ring. */
MUST_CHECK struct error *ring_open_event(const struct perf_event_attr *attr, int cpu, int *out);
/* The error's errnum is EPERM or ENOMEM if the memory cannot be locked. */
MUST_CHECK struct error *ring_open(struct ring *ring, const struct perf_event_attr *attr, int cpu,
				   size_t size);
void ring_close(struct ring *ring);

/* Takes in what the kernel has written so far, and returns the bytes that wait. */
size_t ring_refresh(struct ring *ring);

/* The record that starts `skip` bytes past the oldest, or NULL. */
const struct perf_event_header *ring_peek(struct ring *ring, size_t skip);

/* Gives the space back to the kernel. */
static inline void ring_consume(struct ring *ring, size_t size)
{
	ring->tail += size;
	__atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}
