/* Times, sizes and numbers as people write and read them. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

uint64_t clock_ns(clockid_t clock);
/* These two take a time of CLOCK_MONOTONIC. */
void sleep_until(uint64_t until_ns);
uint64_t unix_ns_of(uint64_t time_ns);

/* The parsers ignore case and spaces, and give usage errors. */

/* "500us", "1.5ms", "2s", "1m". A bare number counts in bare_unit_ns; if that is 0, only 0 is. */
MUST_CHECK struct error *parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns);
/* "64K", "8M", "8MiB". A bare number counts in bare_unit bytes. */
MUST_CHECK struct error *parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes);
/* "2%", "0.5". In millionths. */
MUST_CHECK struct error *parse_percent(const char *text, uint64_t *ppm);
MUST_CHECK struct error *parse_integer(const char *text, uint64_t least, uint64_t most,
				       uint64_t *value);

/* Returned by value, so that `format_size(n).text` can be an argument of printf. */
struct formatted {
	char text[32];
};

struct formatted format_duration(uint64_t ns); /* "1.50 ms" */
struct formatted format_size(uint64_t bytes);  /* "8.00 MiB" */
struct formatted format_count(uint64_t count); /* "12,345" */
