/* Findings about blocked time: the waits that cause most delay, each with its cause. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/summary/summary.h"

/* Appends those that cost at least least_ns. */
void wait_findings_add(struct findings *findings, const struct summary *summary,
		       const struct input *input, uint64_t least_ns);
