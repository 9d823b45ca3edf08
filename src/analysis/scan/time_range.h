/* From --time to instants of a recording. */
#pragma once

#include "analysis/scan/filter.h"
#include "analysis/scan/interval.h"

/* For a range that holds no recorded time. */
struct error *time_range_missed(const struct recording *recording);

/* A time of day alone could mean the day before or after: the recording's end decides. */
bool time_range_needs_end(const struct filter *filter);

/* On the clock of `first`, the earliest file's INFO. An open end is 0 or UINT64_MAX. */
struct interval time_range_resolve(const struct filter *filter, const struct record_info *first,
				   uint64_t end_ns);
