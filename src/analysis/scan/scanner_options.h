/* What a scan hands out, and to whom. */
#pragma once

#include "analysis/scan/filter.h"
#include "analysis/scan/idle_set.h"

/* What these point to must outlive the scanner. */
struct scanner_options {
	const struct scan_visitor *visitor;
	const struct filter *filter; /* of ids, names and states */
	const struct idle_set *idle; /* optional: what to leave out */
	uint64_t from_ns, to_ns;     /* on the first source's clock; 0 for an open end */
};
