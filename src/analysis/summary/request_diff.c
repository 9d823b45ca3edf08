#include "analysis/summary/request_diff.h"

void request_diff_add_side(struct request_diff *diff, enum side side,
			   const struct recording *recording, struct catalog *names)
{
	diff->stalls[side] = recording->stalls;
	vec_for_each(totals, &recording->endpoints) {
		if (!totals->counts.answered || !endpoint_has_turns(totals))
			continue;

		string_id text = catalog_add_string(
			names, catalog_object_text(recording->catalog, totals->endpoint));
		struct request_diff_row *row =
			keyed_item(&diff->rows, &diff->index, text, totals->role);

		row->endpoint = text;
		row->role = totals->role;
		row->sides[side].count = totals->counts.answered;
		row->sides[side].p50_ns = endpoint_percentile_ns(totals, 50);
		row->sides[side].p99_ns = endpoint_percentile_ns(totals, 99);
	}
}

static uint64_t count_of(const struct request_diff_row *row)
{
	return row->sides[SIDE_BEFORE].count + row->sides[SIDE_AFTER].count;
}

static int compare_rows(const void *left, const void *right)
{
	const struct request_diff_row *a = left, *b = right;

	return COMPARE(a->role, b->role)
		       ?: COMPARE(count_of(b), count_of(a))
		       ?: COMPARE(a->endpoint, b->endpoint);
}

void request_diff_finish(struct request_diff *diff)
{
	key_index_deinit(&diff->index);
	vec_sort(&diff->rows, compare_rows);
}

void request_diff_deinit(struct request_diff *diff)
{
	key_index_deinit(&diff->index);
	vec_deinit(&diff->rows);
}
