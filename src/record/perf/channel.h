/* One CPU's rings: the BPF programs' events, their copied stacks, and the kernel's records of
 * mappings, names and symbols. */
#pragma once

#include "record/bpf/raw.h"
#include "record/common/options.h"
#include "record/perf/ring.h"

enum channel_ring {
	CHANNEL_EVENTS,
	CHANNEL_STACKS,
	CHANNEL_SIDEBAND,
	CHANNEL_RINGS
};

struct channel_layout {
	struct perf_event_attr attrs[CHANNEL_RINGS];
	size_t sizes[CHANNEL_RINGS];
	size_t stack_bytes;
	bool asks_build_ids;
};

/* The latest stack that was copied in one context. The next one's chunks are only those that
 * differ, so each chunk must be put here, even if its event is lost. */
struct assembly {
	uint64_t time_ns;
	uint32_t chunks;
	uint8_t *buffer;
	size_t reach; /* the greatest distance so far; memory past it is untouched */
	struct stack_bytes stack;
};

/* A zeroed one is closed. */
struct channel {
	struct ring rings[CHANNEL_RINGS];
	int build_ids_fd;   /* or 0 */
	uint64_t output_id; /* tells the programs' records from the kernel's own samples */
	struct assembly assemblies[RAW_CONTEXTS];
	size_t stack_bytes;
};

MUST_CHECK struct error *channel_layout_init(struct channel_layout *layout,
					     const struct ring_options *options, size_t cpu_count,
					     size_t thread_count, size_t stack_bytes);

MUST_CHECK struct error *channel_open(struct channel *channel, const struct channel_layout *layout,
				      int cpu);
void channel_close(struct channel *channel);

static inline bool channel_is_open(const struct channel *channel)
{
	return channel->rings[CHANNEL_EVENTS].page;
}

/* A sample has its event's id, then the size and the bytes of what a BPF program put into it. */
enum {
	CHANNEL_PAYLOAD_OFFSET =
		sizeof(struct perf_event_header) + sizeof(uint64_t) + sizeof(uint32_t)
};

/* It is aligned to 4 bytes only. */
static inline const void *channel_payload(const struct perf_event_header *record)
{
	return (const uint8_t *)record + CHANNEL_PAYLOAD_OFFSET;
}

static inline size_t channel_payload_size(const struct perf_event_header *record)
{
	bool has_one = record->type == PERF_RECORD_SAMPLE && record->size > CHANNEL_PAYLOAD_OFFSET;

	return has_one ? record->size - CHANNEL_PAYLOAD_OFFSET : 0;
}

/* The stack of an event with RAW_USER_COPIED, or NULL if it did not arrive. */
const struct stack_bytes *channel_take_stack(struct channel *channel,
					     const struct raw_event *event);
/* Frees the ring of the chunks of events up to a time that never arrived themselves. */
void channel_sweep_stacks(struct channel *channel, uint64_t until_ns);
