/* One perf event with its mapped ring, read in place. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Records that were moved out of a ring before they had been read. */
struct spill {
	struct spill *next;
	uint64_t from, to; /* as the ring's head counts */
	uint8_t records[];
};

/* A zeroed one is closed. */
struct ring {
	int fd;
	struct perf_event_mmap_page *page;
	uint8_t *data;
	size_t size;
	uint64_t head, tail;
	void *straight; /* a copy of the record that wraps around the end */
	/* They follow each other without gaps, and the first holds the record at the tail. */
	struct spill *first_spill, *last_spill;
};

/* For one that is to write to another's ring. */
MUST_CHECK struct error *ring_open_event(const struct perf_event_attr *attr, int cpu, int *out);
/* The error's errnum is EPERM or ENOMEM if the memory cannot be locked. */
MUST_CHECK struct error *ring_open(struct ring *ring, const struct perf_event_attr *attr, int cpu,
				   size_t size);
void ring_close(struct ring *ring);

/* Takes in what the kernel has written so far, and returns the bytes that wait. With those that
 * were spilled, that can be more than its size. */
size_t ring_refresh(struct ring *ring);

/* The record that starts `skip` bytes past the oldest, or NULL. */
const struct perf_event_header *ring_peek(struct ring *ring, size_t skip);

/* Gives the space back. */
void ring_consume(struct ring *ring, size_t size);

/* If the ring is half full, and with no more than `most` bytes, moves them to ordinary memory so
 * that the kernel has room again. They are read as before, but no peeked record may be in use.
 * Returns how many it moved. */
size_t ring_spill(struct ring *ring, size_t most);
size_t ring_spilled_bytes(const struct ring *ring);
