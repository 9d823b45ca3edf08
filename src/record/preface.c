#include "record/preface.h"

#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/units.h"
#include "base/version.h"

size_t preface_counter_count(const struct recorder_options *options,
			     const struct sampling *sampling)
{
	return options->sampling.events.count ? sampling_event_count(sampling) : 0;
}

static void describe_host(struct feed *feed, struct record_info *info)
{
	time_t now = (time_t)(info->start_unix_ns / NS_PER_S);
	struct utsname names = { 0 };
	struct tm local = { 0 };

	uname(&names);
	localtime_r(&now, &local);
	info->utc_offset_s = (int32_t)local.tm_gmtoff;
	info->host = feed_string(feed, names.nodename);
	info->kernel = feed_string(feed, names.release);
	info->architecture = feed_string(feed, names.machine);
	if (getrandom(&info->recording_id, sizeof(info->recording_id), GRND_NONBLOCK) < 0)
		info->recording_id = info->start_unix_ns;
}

static struct record event_record(struct feed *feed, const struct opened_event *opened)
{
	struct record record = { .type = RECORD_EVENT };

	_Static_assert(sizeof(opened->attr) <= sizeof(record.event.attr),
		       "room for the attributes");
	record.event.name = feed_string(feed, opened->name);
	record.event.pmu = feed_string(feed, opened->pmu);
	record.event.cpus = feed_string(feed, opened->cpus);
	record.event.leader = feed_string(feed, opened->leader);
	record.event.attr_size = sizeof(opened->attr);
	memcpy(record.event.attr, &opened->attr, sizeof(opened->attr));
	return record;
}

void preface_put(struct feed *feed, struct record_info info, const struct recorder_options *options,
		 const struct sampling *sampling, const struct channels *channels)
{
	static const char *const ring_names[CHANNEL_RINGS] = { "offcpu-time", "offcpu-stacks",
							       "dummy" };
	struct cpus online = channels_cpus(channels);
	AUTO_FREE char *cpus = cpus_format(&online);
	VEC(struct record) records = { 0 };
	const struct opened_event *opened;

	describe_host(feed, &info);
	for (int cpu = -1; (cpu = cpus_next(&online, cpu)) >= 0;)
		info.cpu_count++;
	info.threshold_ns = options->threshold_ns;
	info.budget_ppm = recorder_options_budget_ppm(options);
	info.sample_only = options->sample_only;
	info.version = feed_string(feed, OFFCPU_VERSION);
	info.command_line = feed_string(feed, options->command_line);
	info.sampling_event = feed_string(feed, sampling_event_name(sampling, 0));
	info.weight_is_ns = sampling_counts_time(sampling);
	info.counter_count = preface_counter_count(options, sampling);
	for (size_t i = 0; i < info.counter_count; i++)
		info.counters[i] = feed_string(feed, sampling_event_name(sampling, i));
	vec_push(&records, (struct record){ .type = RECORD_INFO, .info = info });
	for (size_t i = 0; (opened = sampling_opened(sampling, i)); i++)
		vec_push(&records, event_record(feed, opened));
	for (int ring = 0; ring < CHANNEL_RINGS; ring++) {
		struct opened_event own = { .name = ring_names[ring],
					    .pmu = "software",
					    .cpus = cpus,
					    .leader = NULL,
					    .attr = channels_layout(channels)->attrs[ring] };

		vec_push(&records, event_record(feed, &own));
	}
	feed_open(feed, records.items, records.count);
	vec_deinit(&records);
}
