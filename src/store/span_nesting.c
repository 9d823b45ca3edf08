#include "store/span_nesting.h"

#include <sys/param.h>

#include "base/vec.h"

struct nest {
	uint64_t end_ns;
	uint32_t height;
};

/* Each ends later than the one before, and is lower. The others can make no difference. */
typedef VEC(struct nest) nest_vec;

void span_nesting_deinit(struct span_nesting *nesting)
{
	map_for_each(entry, &nesting->by_thread) {
		vec_deinit((nest_vec *)entry->pointer);
		free(entry->pointer);
	}
	map_deinit(&nesting->by_thread);
}

static nest_vec *nests_of(struct span_nesting *nesting, thread_id thread)
{
	nest_vec *nests = map_get_pointer(&nesting->by_thread, thread);

	if (!nests) {
		nests = xcalloc(1, sizeof(*nests));
		map_put_pointer(&nesting->by_thread, thread, nests);
	}
	return nests;
}

uint32_t span_nesting_add(struct span_nesting *nesting, const struct record_span *span)
{
	nest_vec *nests = nests_of(nesting, span->thread);
	size_t highest_inside = FIRST_WHERE(nest, nests, nest->end_ns > span->start_ns);
	struct nest added = { span->start_ns + totals_sum(&span->spent), 1 };

	if (highest_inside < nests->count)
		added.height += nests->items[highest_inside].height;
	if (nests->count)
		added.end_ns = MAX(added.end_ns, nests->items[nests->count - 1].end_ns);
	while (nests->count && nests->items[nests->count - 1].height <= added.height)
		nests->count--;
	vec_push(nests, added);
	return added.height;
}
