#include "output/export/firefox/firefox_samples.h"

#include <sys/param.h>

#define PIECES_IN_ALL 1000000

uint64_t firefox_piece_ns(const struct recording *recording)
{
	uint64_t piece_ns = 0;

	vec_for_each(thread, &recording->threads)
		if (thread->selected)
			piece_ns += totals_sum(&thread->totals) / PIECES_IN_ALL;
	return MAX(piece_ns, NS_PER_MS);
}

static void add_pieces(sample_list *pieces, struct sample whole, uint64_t piece_ns)
{
	/* Other samples stand for time all around them, so their pieces stay at one instant. */
	bool lasts = whole.made_up || whole.own_ns == whole.weight_ns;
	uint64_t left_ns = whole.weight_ns;

	for (uint64_t count = MAX((left_ns + piece_ns / 2) / piece_ns, 1); count; count--) {
		whole.weight_ns = left_ns / count;
		left_ns -= whole.weight_ns;
		vec_push(pieces, whole);
		whole.time_ns += lasts ? whole.weight_ns : 0;
	}
}

sample_list firefox_samples(const struct thread *thread, const struct lane *lane, uint64_t piece_ns)
{
	CLEANUP(sample_list_deinit) sample_list wholes = { 0 };
	sample_list pieces = { 0 };

	sample_list_add_lane(&wholes, lane);
	vec_for_each(whole, &wholes)
		if (whole->weight_ns)
			add_pieces(&pieces, *whole, piece_ns);
	sample_list_sort(&pieces);
	/* The first sample's CPU time is ignored, so an empty one leads. */
	if (pieces.count && firefox_cpu_delta_ns(&pieces, pieces.items)) {
		vec_push(&pieces, pieces.items[0]);
		memmove(pieces.items + 1, pieces.items, (pieces.count - 1) * sizeof(*pieces.items));
		pieces.items[0].weight_ns = 0;
		pieces.items[0].time_ns = MIN(pieces.items[0].time_ns, thread->first_ns);
	}
	return pieces;
}

/* Of several samples at one instant, only the first has any time since the one before. */
uint64_t firefox_cpu_delta_ns(const sample_list *samples, const struct sample *sample)
{
	const struct sample *end = samples->items + samples->count;
	uint64_t delta_ns = 0;

	if (sample > samples->items && sample[-1].time_ns == sample->time_ns)
		return 0;
	for (const struct sample *same = sample; same < end && same->time_ns == sample->time_ns;
	     same++)
		if (same->state == STATE_ON_CPU)
			delta_ns += same->weight_ns;
	return delta_ns;
}
