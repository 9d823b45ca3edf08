#include "store/flight.h"

/* Segments go as a whole, so a file holds up to this share more than the window. */
enum {
	SEGMENTS_A_WINDOW = 32
};

static void segment_deinit(struct flight_segment *segment)
{
	vec_deinit(&segment->preamble);
	vec_deinit(&segment->body);
}

void flight_deinit(struct flight *flight)
{
	vec_for_each(segment, &flight->segments)
		segment_deinit(segment);
	vec_deinit(&flight->segments);
}

static struct flight_segment *newest(const struct flight *flight)
{
	return &flight->segments.items[flight->segments.count - 1];
}

static void shrink(byte_vec *bytes)
{
	if (bytes->count) {
		bytes->items = xreallocarray(bytes->items, bytes->count, 1);
		bytes->capacity = bytes->count;
	}
}

void flight_begin_segment(struct flight *flight, uint64_t start_ns, byte_vec *blocks)
{
	if (flight->segments.count)
		shrink(&newest(flight)->body);

	struct flight_segment *segment = vec_add(&flight->segments);

	segment->start_ns = start_ns;
	wire_append(&segment->preamble, blocks->items, blocks->count);
	shrink(&segment->preamble);
	blocks->count = 0;
}

void flight_append(struct flight *flight, byte_vec *blocks)
{
	wire_append(&newest(flight)->body, blocks->items, blocks->count);
	blocks->count = 0;
}

static uint64_t held_bytes(const struct flight *flight)
{
	uint64_t bytes = 0;

	vec_for_each(segment, &flight->segments)
		bytes += segment->preamble.count + segment->body.count;
	return bytes;
}

static void drop_oldest(struct flight *flight)
{
	struct flight_segment *segments = flight->segments.items;

	segment_deinit(segments);
	memmove(segments, segments + 1, --flight->segments.count * sizeof(*segments));
}

bool flight_checkpoint(struct flight *flight, uint64_t time_ns)
{
	while (flight->segments.count > 1 &&
	       time_ns - flight->segments.items[1].start_ns >= flight->window_ns)
		drop_oldest(flight);
	while (flight->segments.count > 1 && held_bytes(flight) > flight->limit_bytes) {
		drop_oldest(flight);
		flight->shortened = true;
	}
	if (time_ns - flight->segments.items[0].start_ns >= flight->window_ns)
		flight->shortened = false;
	return time_ns - newest(flight)->start_ns >= flight->window_ns / SEGMENTS_A_WINDOW ||
	       newest(flight)->body.count >= flight->limit_bytes / SEGMENTS_A_WINDOW;
}

size_t flight_segment_at(const struct flight *flight, uint64_t time_ns)
{
	size_t later = FIRST_WHERE(segment, &flight->segments, segment->start_ns > time_ns);

	return later ? later - 1 : 0;
}
