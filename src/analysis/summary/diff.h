/* What grew and what shrank from one recording to another. */
#pragma once

#include "analysis/scan/keyed.h"
#include "analysis/summary/profile.h"

enum side {
	SIDE_BEFORE,
	SIDE_AFTER,
	SIDE_COUNT
};

struct request_diff_row {
	string_id endpoint; /* its text */
	uint8_t role;
	struct {
		uint64_t count, p50_ns, p99_ns; /* as recorded; all 0 without requests */
	} sides[SIDE_COUNT];
};

/* A zeroed one is empty. */
struct request_diff {
	VEC(struct request_diff_row) rows; /* of the endpoints with turns; served before made */
	struct stall_totals stalls[SIDE_COUNT];
	struct key_index index;
	bool is_one_sided; /* --sample-only timed none on a side, so none are compared */
};

enum diff_scaling {
	/* A whole run's duration is a result; that of a look at a service is a choice. */
	DIFF_SCALED_UNLESS_WHOLE_RUN,
	DIFF_SCALED,
	DIFF_ABSOLUTE,
};

struct diff_row {
	struct profile_key key;
	uint64_t ns[SIDE_COUNT]; /* thread time; BEFORE's is scaled unless the diff is absolute */
};

typedef VEC(struct diff_row) diff_rows;

struct diff {
	/* Only its catalog is set. There a frame is just its name, so that stacks of other
	 * builds, address layouts and hosts compare. */
	struct recording names;
	uint64_t duration_ns[SIDE_COUNT];
	bool has_whole_run; /* on one side at least: every thread began and exited inside it */
	bool absolute;      /* else BEFORE is scaled to the duration of AFTER */
	/* Each list has the same totals. Of its keys, `states` sets only the state, and `reasons`
	 * the state and reason. All but the first begin with the largest change. */
	diff_rows states, reasons, stacks;
	/* For people: without the kernel's frames where there are others, and with "*" for the
	 * numbers in threads' names. */
	diff_rows user_stacks;
	struct request_diff requests;
	struct profile sides[SIDE_COUNT]; /* over `names` */
	struct map frames;                /* of `names`, by kind and name */
};

/* Start with a zeroed one, add both sides, and compare. */
void diff_add_side(struct diff *diff, enum side side, const struct profile *profile,
		   const struct recording *recording);
void diff_compare(struct diff *diff, enum diff_scaling scaling);
void diff_deinit(struct diff *diff);

static inline int64_t diff_change_ns(const struct diff_row *row)
{
	return (int64_t)(row->ns[SIDE_AFTER] - row->ns[SIDE_BEFORE]);
}

static inline uint64_t diff_distance_ns(const struct diff_row *row)
{
	uint64_t before = row->ns[SIDE_BEFORE], after = row->ns[SIDE_AFTER];

	return after > before ? after - before : before - after;
}
