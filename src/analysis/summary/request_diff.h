/* The requests and stalls of two recordings, side by side. */
#pragma once

#include "analysis/scan/keyed.h"
#include "analysis/scan/recording.h"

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
};

/* The rows' texts go into `names`. */
void request_diff_add_side(struct request_diff *diff, enum side side,
			   const struct recording *recording, struct catalog *names);
void request_diff_finish(struct request_diff *diff);
void request_diff_deinit(struct request_diff *diff);
