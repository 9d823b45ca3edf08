#include "cli/time_option.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define S_PER_DAY (24LL * 60 * 60)

static bool take_char(const char **text, char wanted)
{
	bool found = tolower((unsigned char)**text) == wanted;

	*text += found;
	return found;
}

static bool take_number(const char **text, int most_digits, int most, int *value)
{
	int digits = 0;

	for (*value = 0; digits < most_digits && isdigit((unsigned char)**text); digits++)
		*value = *value * 10 + (*(*text)++ - '0');
	return digits && *value <= most;
}

static bool take_date(const char **text, int64_t *seconds)
{
	int year, month, day;

	if (!take_number(text, 4, 2500, &year) || !(take_char(text, '-') || take_char(text, '/')) ||
	    !take_number(text, 2, 12, &month) || !(take_char(text, '-') || take_char(text, '/')) ||
	    !take_number(text, 2, 31, &day))
		return false;

	struct tm date = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };

	*seconds = timegm(&date);
	take_char(text, 't');
	*text = text_skip_spaces(*text);
	/* timegm() moves a day that does not exist into another month. */
	return year > 1970 && date.tm_mon == month - 1;
}

static bool take_time_of_day(const char **text, uint64_t *ns)
{
	int hour, minute, second = 0;

	if (!take_number(text, 2, 23, &hour) || !take_char(text, ':') ||
	    !take_number(text, 2, 59, &minute))
		return false;

	bool has_second = take_char(text, ':');

	if (has_second && !take_number(text, 2, 60, &second))
		return false;
	*ns = ((hour * 60ULL + minute) * 60 + second) * NS_PER_S;
	if (has_second && take_char(text, '.'))
		for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)**text); unit /= 10)
			*ns += unit * (uint64_t)(*(*text)++ - '0');
	*text = text_skip_spaces(*text);
	return true;
}

/* All that is left of the text. */
static bool parse_zone(const char *text, int64_t *offset_s)
{
	int sign = *text == '-' ? -1 : 1, hours, minutes = 0;

	*offset_s = 0;
	if (!strcasecmp(text, "z") || !strcasecmp(text, "utc") || !strcasecmp(text, "gmt"))
		return true;
	if (!(take_char(&text, '+') || take_char(&text, '-')) || !take_number(&text, 2, 14, &hours))
		return false;
	if ((take_char(&text, ':') || *text) && !take_number(&text, 2, 59, &minutes))
		return false;
	*offset_s = sign * (hours * 60LL + minutes) * 60;
	return !*text;
}

static bool parse_clock_time(const char *text, struct time_bound *bound)
{
	bool has_date = strcspn(text, "-/") < strcspn(text, ":");
	int64_t date_s = 0, offset_s = 0;

	if ((has_date && !take_date(&text, &date_s)) || !take_time_of_day(&text, &bound->ns))
		return false;
	if (*text && (!has_date || !parse_zone(text, &offset_s)))
		return false;
	bound->kind = *text ? TIME_UNIX : has_date ? TIME_LOCAL_DATE : TIME_OF_DAY;
	bound->ns += (uint64_t)(date_s - offset_s) * NS_PER_S;
	return true;
}

static struct error *parse_bound(const char *start, const char *end, struct time_bound *bound)
{
	AUTO_FREE char *copy = xstrndup(start, end - start);
	const char *text = text_trim(copy);

	*bound = (struct time_bound){ TIME_UNSET, 0 };
	if (!*text)
		return NULL;
	if (!strchr(text, ':')) {
		bound->kind = TIME_OFFSET;
		return parse_duration(text, NS_PER_S, &bound->ns);
	}
	if (!parse_clock_time(text, bound))
		return error_usage("'%s' is not a time; write it as 03:12:07.250 or "
				   "2024-05-01T03:12:07Z",
				   text);
	return NULL;
}

static bool is_in_order(const struct time_bound *from, const struct time_bound *to)
{
	if (to->kind == TIME_OFFSET && !to->ns)
		return false;
	if (from->kind != to->kind || from->kind == TIME_UNSET || from->ns < to->ns)
		return true;
	/* Across midnight, unless swapped ends are the likelier reading. */
	return from->kind == TIME_OF_DAY && from->ns - to->ns >= S_PER_DAY / 2 * NS_PER_S;
}

struct error *parse_time_range(const char *text, struct time_bound *from, struct time_bound *to)
{
	const char *comma = strchr(text, ',');

	if (!comma || strchr(comma + 1, ','))
		return error_usage("'%s' is not a range; write FROM,TO, such as 1.5,3 or "
				   "03:12:07,03:12:09, and leave one out for an open end",
				   text);
	TRY(parse_bound(text, comma, from));
	TRY(parse_bound(comma + 1, comma + strlen(comma), to));
	if (!is_in_order(from, to))
		return error_usage("the range '%s' does not end after it begins", text);
	return NULL;
}
