/* When the recorder cannot keep up, it raises the threshold and the sampling period of short
 * waits. The longest waits stay, the rest are sampled without bias, and the totals stay exact. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed, but for what was asked. */
struct detail {
	uint64_t asked_threshold_ns, asked_period_ns;
	unsigned level;
	unsigned crowded_drains; /* without a calm second between them */
	uint64_t calm_from_ns;
	uint64_t patience_ns; /* of calm, before more detail is tried again */
};

/* After each drain. Returns whether the level has changed. */
bool detail_update(struct detail *detail, bool ring_was_nearly_full, uint64_t now_ns);

uint64_t detail_threshold_ns(const struct detail *detail);
/* The least, for short waits and for on-CPU samples. */
uint64_t detail_period_ns(const struct detail *detail);
