#include "analysis/scan/lane.h"

#include "store/wire.h"

/* A stretch is a byte of flags, the time since the last one's end, and its totals. */
enum {
	STRETCH_BYTES_MAX = (1 + STATE_COUNT) * VARINT_BYTES_MAX + 1,
};

_Static_assert(STRETCH_BYTES_MAX <= sizeof((struct stretch_block){ 0 }.bytes),
	       "any stretch fits in an empty block");

static uint64_t end_of(const struct stretch *stretch)
{
	return stretch->start_ns + totals_sum(&stretch->totals);
}

void stretch_blocks_add(struct list_arena *blocks, const struct stretch *stretch)
{
	struct stretch_block *block = list_arena_last(blocks, stretch->thread);
	uint8_t bytes[STRETCH_BYTES_MAX], *end = bytes + 1;

	/* Most stretches are all running, so a mask saves the other totals. */
	bytes[0] = stretch->other_name << STATE_COUNT;
	end = wire_put_varint(end, stretch->start_ns - (block ? block->end_ns : 0));
	for (enum state state = 0; state < STATE_COUNT; state++) {
		if (!stretch->totals.ns[state])
			continue;
		bytes[0] |= 1 << state;
		end = wire_put_varint(end, stretch->totals.ns[state]);
	}

	size_t size = end - bytes;

	if (!block || block->used + size > sizeof(block->bytes)) {
		block = list_arena_add(blocks, stretch->thread);
		block->used = 0;
	}
	memcpy(block->bytes + block->used, bytes, size);
	block->used += size;
	block->end_ns = end_of(stretch);
}

const struct stretch *lane_next_stretch(const struct lane *lane, struct stretch_cursor *cursor)
{
	if (cursor->block == lane->stretch_blocks.count)
		return NULL;

	const struct stretch_block *block = &lane->stretch_blocks.items[cursor->block];
	struct cursor bytes = { .at = block->bytes + cursor->offset,
				.end = block->bytes + block->used };
	struct stretch *stretch = &cursor->stretch;
	uint8_t mask = *bytes.at++;
	uint64_t gap_ns = 0;

	wire_get_varint(&bytes, &gap_ns);
	*stretch = (struct stretch){ .start_ns = end_of(stretch) + gap_ns,
				     .thread = lane->thread,
				     .other_name = mask >> STATE_COUNT };
	for (enum state state = 0; state < STATE_COUNT; state++)
		if (mask & 1 << state)
			wire_get_varint(&bytes, &stretch->totals.ns[state]);
	cursor->block += bytes.at == bytes.end;
	cursor->offset = bytes.at == bytes.end ? 0 : bytes.at - block->bytes;
	return stretch;
}

bool lane_stretch_at(const struct lane *lane, uint64_t time_ns, struct stretch *stretch)
{
	struct stretch_cursor cursor = {
		.block = FIRST_WHERE(block, &lane->stretch_blocks, block->end_ns > time_ns),
	};

	if (cursor.block)
		cursor.stretch.start_ns = lane->stretch_blocks.items[cursor.block - 1].end_ns;
	while (lane_next_stretch(lane, &cursor)) {
		if (end_of(&cursor.stretch) > time_ns) {
			*stretch = cursor.stretch;
			return true;
		}
	}
	return false;
}
