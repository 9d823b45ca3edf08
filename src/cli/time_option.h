/* The value of --time. */
#pragma once

#include "analysis/scan/scan.h"

/* "FROM,TO", where either may be left out. Each is an offset ("1.5", "200ms"), a time of day
 * ("03:12", "03:12:07.250"), or a date with it and perhaps a zone ("2024-05-01T03:12:07Z"). */
MUST_CHECK struct error *parse_time_range(const char *text, struct time_bound *from,
					  struct time_bound *to);
