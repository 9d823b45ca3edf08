#include "record/decode/splice.h"

#include <sys/param.h>

void splice_place_by_address(struct raw_managed_frame *frames, size_t count,
			     const struct native_frame *natives, size_t native_count, bool whole)
{
	size_t from = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t place = frames[i].place;
		size_t at = from;

		if (place < RAW_PLACE_FIRST)
			continue;
		/* After a signal handler's frames, the stack pointer may jump either way. */
		while (at + 1 < native_count &&
		       (place < natives[at].sp || place >= natives[at + 1].sp))
			at++;
		if (at + 1 == native_count && place >= natives[at].sp)
			from = at + !whole;
		else if (at + 1 < native_count)
			from = at;
		frames[i].place = RAW_PLACE_FIRST + from;
	}
}

static bool is_host(const struct managed *managed, uint64_t address)
{
	return managed->reader->runs_frames &&
	       managed->reader->runs_frames(managed->state, address);
}

size_t splice_next_host(const struct managed *managed, struct native_stack natives, size_t from)
{
	while (from < natives.count && !is_host(managed, natives.addresses[from]))
		from++;
	return MIN(from, natives.count);
}

/* The innermost host may be only just starting, so this end is the surer one. */
static void pair_from_outermost(const struct managed *managed, struct native_stack natives,
				size_t count, size_t *hosts)
{
	size_t host = natives.count, at = natives.count;

	while (count--) {
		while (at > 0 && !is_host(managed, natives.addresses[at - 1]))
			at--;
		if (at > 0)
			host = --at;
		hosts[count] = host;
	}
}

void splice_find_hosts(const struct managed *managed, struct native_stack natives,
		       const struct raw_managed_frame *frames, size_t count, size_t *hosts)
{
	size_t placed = 0;

	if (count && frames[0].place == RAW_PLACE_IN_TURN && natives.whole &&
	    frames[count - 1].code) {
		pair_from_outermost(managed, natives, count, hosts);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (frames[i].place == RAW_PLACE_SAME && i + 1 < count)
			continue;

		size_t last = placed ? hosts[placed - 1] : 0;
		size_t host = frames[i].place >= RAW_PLACE_FIRST
				      ? frames[i].place - RAW_PLACE_FIRST
				      : splice_next_host(managed, natives, last + (placed > 0));

		while (placed <= i)
			hosts[placed++] = MAX(last, MIN(host, natives.count));
	}
}
