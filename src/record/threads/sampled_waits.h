/* --sample-only: the waits that passes over the threads have met, from the first pass that sees one
 * until its end. Each pass stands for the time since the one before. A wait that was seen to reach
 * the threshold goes on the timeline instead. If its end is not known, a sample gets half of the
 * time in which that lies. */
#pragma once

#include "base/map.h"
#include "record/decode/decoded_event.h"

struct sampled_wait {
	struct raw_account account; /* at its start */
	uint64_t from_ns;           /* the pass before the first that saw it */
	uint64_t threshold_ns;
	uint32_t stride; /* one wait in this many was taken */
	uint16_t cpu;
	struct cause cause;
	string_id label;
};

/* Starts zeroed. */
struct sampled_waits {
	struct map by_serial;
	uint64_t pass_ns; /* the start of the last one that has been entered */
	uint64_t earlier_pass_ns;
	uint64_t threshold_ns;
	uint32_t stride;
};

/* Forgets all waits; it stays usable. */
void sampled_waits_clear(struct sampled_waits *waits);

/* In the pass after pass_ns. The caller adds the cause and the label. */
void sampled_waits_begin(struct sampled_waits *waits, const struct raw_header *header,
			 const struct raw_account *account);
struct sampled_wait *sampled_waits_find(const struct sampled_waits *waits, uint32_t serial);
/* Once all that the pass has seen begin and end has been entered. */
void sampled_waits_end_pass(struct sampled_waits *waits, uint64_t pass_ns);

/* The thread's wait, if it has one, was last seen at pass_ns, and is over at the header's time.
 * Returns how many events it makes. */
size_t sampled_waits_end(struct sampled_waits *waits, const struct raw_header *header,
			 const struct raw_wait_end *end, struct decoded_event events[2]);

void sampled_waits_migrate(struct sampled_waits *waits, const struct migration *migration);
