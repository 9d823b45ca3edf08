/* The input is the content of a ring, starting anywhere in it so that records wrap around. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "record/decode/object.h"
#include "record/decode/reason.h"
#include "record/perf/channel.h"
#include "record/perf/sideband.h"

enum {
	RING_SIZE = 8192,
	STACK_BYTES = 16384
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct ring ring_holding(const uint8_t *data, size_t size, size_t start)
{
	struct ring ring = { .page = xcalloc(1, sizeof(*ring.page)),
			     .data = xcalloc(1, RING_SIZE),
			     .size = RING_SIZE,
			     .tail = start };

	for (size_t i = 0; i < size; i++)
		ring.data[(start + i) % RING_SIZE] = data[i];
	ring.page->data_head = start + size;
	ring_refresh(&ring);
	return ring;
}

static void ring_free(struct ring *ring)
{
	free(ring->page);
	free(ring->data);
	free(ring->straight);
	*ring = (struct ring){ 0 };
}

/* Each record is copied to memory of its own size, so that ASan sees a read past its end. */
static void *exact_copy(const void *bytes, size_t size)
{
	return memcpy(xcalloc(1, size), bytes, size);
}

static void read_event(struct channel *channel, const struct perf_event_header *record)
{
	size_t size = channel_payload_size(record);
	AUTO_FREE struct raw_event *event = exact_copy(size ? channel_payload(record) : "", size);

	if (!raw_is_well_formed(&event->header, size, STACK_BYTES) ||
	    event->header.kind > RAW_SAMPLE)
		return;
	if (event->user_stack == RAW_USER_COPIED)
		channel_take_stack(channel, event);
	if (raw_object_of(event)) {
		struct catalog *catalog = catalog_create();

		catalog_object_text(catalog, object_add(catalog, raw_object_of(event)));
		catalog_destroy(catalog);
	}
	if (reason_of(&event->syscall, raw_object_of(event), (struct kernel_trait){ 0 },
		      sleep_kind_of(event->wait.kernel_state)) >= REASON_COUNT)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 8 || size > RING_SIZE)
		return 0;

	size_t start = (size_t)data[0] * 32, used = (size - 1) / 8 * 8;
	struct channel channel = { .stack_bytes = STACK_BYTES };
	struct ring ring = ring_holding(data + 1, used, start);

	channel.rings[CHANNEL_STACKS] = ring_holding(data + 1, used, start);
	for (const struct perf_event_header *next; (next = ring_peek(&ring, 0));) {
		AUTO_FREE struct perf_event_header *record = exact_copy(next, next->size);
		struct sideband sideband = sideband_parse(record);
		const char *text =
			sideband.kind == SIDEBAND_MAPPING ? sideband.mapping.path : sideband.name;

		if (text && strlen(text) >= record->size)
			abort();
		read_event(&channel, record);
		ring_consume(&ring, record->size);
	}
	channel_sweep_stacks(&channel, UINT64_MAX);
	if (ring.tail != ring.head)
		abort();
	ring_free(&ring);
	ring_free(&channel.rings[CHANNEL_STACKS]);
	channel_close(&channel);
	return 0;
}
