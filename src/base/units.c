#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

struct unit {
	const char *spellings; /* each between spaces */
	uint64_t factor;
};

static const struct unit time_units[] = {
	{ " ns nsec ", 1 },
	{ " us usec µs μs ", NS_PER_US },
	{ " ms msec ", NS_PER_MS },
	{ " s sec secs second seconds ", NS_PER_S },
	{ " m min mins minute minutes ", 60 * NS_PER_S },
	{ " h hr hour hours ", 3600 * NS_PER_S },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ " b ", 1 },
	{ " k kb kib ", 1ULL << 10 },
	{ " m mb mib ", 1ULL << 20 },
	{ " g gb gib ", 1ULL << 30 },
	{ NULL, 0 },
};

/* A decimal number, kept exact as digits / divisor, and the word after it. */
struct quantity {
	unsigned __int128 digits, divisor;
	char unit[16];
};

/* Leaves room to add two values, or one to a clock, without overflow. */
static const uint64_t largest_value = INT64_MAX / 2;

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void sleep_until(uint64_t until_ns)
{
	struct timespec until = { .tv_sec = (time_t)(until_ns / NS_PER_S),
				  .tv_nsec = (long)(until_ns % NS_PER_S) };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

uint64_t unix_ns_of(uint64_t time_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	return clock_ns(CLOCK_REALTIME) - now_ns + time_ns;
}

static bool quantity_read(const char *text, struct quantity *quantity)
{
	enum {
		MOST_DIGITS = 24
	};
	const unsigned char *next = (const unsigned char *)text_skip_spaces(text);
	size_t digit_count = 0, unit_length = 0;
	bool in_fraction = false;

	*quantity = (struct quantity){ .divisor = 1 };
	for (; isdigit(*next) || (*next == '.' && !in_fraction); next++) {
		if (*next == '.') {
			in_fraction = true;
			continue;
		}
		if (++digit_count > MOST_DIGITS)
			return false;
		quantity->digits = quantity->digits * 10 + (*next - '0');
		quantity->divisor *= in_fraction ? 10 : 1;
	}
	next = (const unsigned char *)text_skip_spaces((const char *)next);
	for (; *next && !isspace(*next) && unit_length < sizeof(quantity->unit) - 1; next++)
		quantity->unit[unit_length++] = (char)tolower(*next);
	return digit_count && !*text_skip_spaces((const char *)next);
}

static uint64_t factor_of(const struct unit *units, const char *spelling, uint64_t bare_factor)
{
	if (!spelling[0])
		return bare_factor;

	AUTO_FREE char *word = xasprintf(" %s ", spelling);

	for (; units->spellings; units++)
		if (strstr(units->spellings, word))
			return units->factor;
	return 0;
}

static struct error *quantity_scale(const char *text, const struct quantity *quantity,
				    uint64_t factor, uint64_t *value)
{
	unsigned __int128 scaled = quantity->digits * factor / quantity->divisor;

	if (scaled > largest_value)
		return error_usage("'%s' is too large", text);
	*value = scaled;
	return NULL;
}

/* Of "1m30s", the "1m". */
static char *first_part(const char *text)
{
	size_t number_length = strspn(text, " \t.0123456789");

	return xstrndup(text, number_length + strcspn(text + number_length, "0123456789"));
}

struct error *parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
	uint64_t last_factor = UINT64_MAX, sum_ns = 0;
	const char *rest = text_skip_spaces(text);

	do {
		AUTO_FREE char *part = first_part(rest);
		struct quantity quantity;
		bool readable = quantity_read(part, &quantity),
		     is_first = last_factor == UINT64_MAX;
		uint64_t factor = factor_of(time_units, quantity.unit, is_first ? bare_unit_ns : 0);
		uint64_t part_ns = 0;

		if (!readable || (!factor && quantity.unit[0]) || factor >= last_factor)
			return error_usage(
				"'%s' is not a time; write it like 500us, 1.5ms, 2s or 1m", text);
		if (!factor && quantity.digits)
			return error_usage("'%s' needs a unit: ns, us, ms, s, m or h", text);
		TRY(quantity_scale(text, &quantity, factor, &part_ns));
		sum_ns += part_ns;
		if (sum_ns > largest_value)
			return error_usage("'%s' is too large", text);
		last_factor = factor;
		rest += strlen(part);
	} while (*rest);
	*ns = sum_ns;
	return NULL;
}

struct error *parse_size(const char *text, uint64_t bare_unit, uint64_t *bytes)
{
	struct quantity quantity;
	bool readable = quantity_read(text, &quantity);
	uint64_t factor = factor_of(size_units, quantity.unit, bare_unit);

	if (!readable || !factor)
		return error_usage("'%s' is not a size; write it like 64K, 8M or 8MiB", text);
	return quantity_scale(text, &quantity, factor, bytes);
}

struct error *parse_percent(const char *text, uint64_t *ppm)
{
	struct quantity quantity;

	if (!quantity_read(text, &quantity) ||
	    (quantity.unit[0] && strcmp(quantity.unit, "%") != 0))
		return error_usage("'%s' is not a percentage; write it like 2%% or 0.5", text);
	return quantity_scale(text, &quantity, 10000, ppm);
}

struct error *parse_integer(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
	struct quantity quantity;

	if (!quantity_read(text, &quantity) || quantity.unit[0] || quantity.divisor != 1 ||
	    quantity.digits < least || quantity.digits > most)
		return error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				   least, most);
	*value = quantity.digits;
	return NULL;
}

static struct formatted format_scaled(uint64_t amount, double step, const char *const *units,
				      size_t unit_count)
{
	struct formatted out;
	double value = (double)amount;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < unit_count; unit++)
		value /= step;

	int decimals = unit ? (value < 99.95) + (value < 9.995) : 0;

	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, units[unit]);
	return out;
}

struct formatted format_duration(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };

	return format_scaled(ns, 1000, units, ARRAY_SIZE(units));
}

struct formatted format_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };

	return format_scaled(bytes, 1024, units, ARRAY_SIZE(units));
}

struct formatted format_count(uint64_t count)
{
	struct formatted out = { "" };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0, used = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			out.text[used++] = ',';
		out.text[used++] = digits[i];
	}
	return out;
}
