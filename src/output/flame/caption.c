#include "output/flame/caption.h"

#include "analysis/scan/filter.h"
#include "base/units.h"
#include "output/words/wording.h"

static const struct record_info *first_info(const struct recording *recording)
{
	static const struct record_info none;

	return recording->sources.count ? &recording->sources.items[0].info : &none;
}

char *caption_title(const struct recording *recording)
{
	string_id target = first_info(recording)->target;
	const char *name = target ? catalog_string(recording->catalog, target) : "Recording";

	if (recording->sources.count > 1)
		return xasprintf("%s, and %zu more", name, recording->sources.count - 1);
	return xstrdup(name);
}

/* In the time zone where it was recorded, as that machine's logs have it. */
static struct formatted format_start(const struct recording *recording)
{
	time_t local =
		(time_t)(recording->start_unix_ns / NS_PER_S) + first_info(recording)->utc_offset_s;
	struct formatted out = { "" };
	struct tm fields;

	if (gmtime_r(&local, &fields))
		strftime(out.text, sizeof(out.text), "%F %T", &fields);
	return out;
}

char *caption_details(const struct recording *recording)
{
	const char *host = recording->many_hosts ? "several hosts"
						 : catalog_string(recording->catalog,
								  first_info(recording)->host);
	uint64_t threads = 0, lost = recording_lost_count(recording);

	vec_for_each(thread, &recording->threads)
		threads += thread_is_counted(thread);

	AUTO_FREE char *losses = xasprintf(" · %s lost", format_count(lost).text);

	return xasprintf("%s from %s · %s thread%s%s%s%s%s",
			 format_duration(recording->end_ns - recording->start_ns).text,
			 format_start(recording).text, format_count(threads).text, plural(threads),
			 host[0] ? " on " : "", host, lost ? losses : "",
			 recording->complete ? "" : " · cut short");
}

char *caption_filter(const struct filter *filter)
{
	char *text = xasprintf("%s%s", filter_names_threads(filter) ? " · chosen threads only" : "",
			       filter->no_idle ? " · without idle waits" : "");

	for (int state = 0; state < STATE_COUNT; state++)
		if (!filter_has_state(filter, state))
			text_append(&text, " · without %s time", state_name(state));
	return text;
}
