#include "analysis/scan/recording.h"

#include "base/map.h"
#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

void recording_deinit(struct recording *recording)
{
	vec_for_each(source, &recording->sources)
		vec_deinit(&source->events);
	vec_deinit(&recording->sources);
	vec_deinit(&recording->threads);
	map_deinit(&recording->process_cgroups);
	vec_deinit(&recording->histograms);
	task_wait_sums_deinit(&recording->task_waits);
	vec_deinit(&recording->program_costs);
	vec_deinit(&recording->sample_only_runs);
	vec_deinit(&recording->pauses);
	vec_deinit(&recording->notes);
	vec_for_each(endpoint, &recording->endpoints)
		vec_deinit(&endpoint->latencies);
	vec_deinit(&recording->endpoints);
	vec_deinit(&recording->listeners);
	if (recording->catalog)
		catalog_destroy(recording->catalog);
	*recording = (struct recording){ 0 };
}

static void add_note(struct recording *recording, string_id id, bool warning)
{
	/* More would help nobody, and would make the search below slow. */
	static const size_t notes_max = 1000;

	vec_for_each(note, &recording->notes) {
		if (note->text == id)
			return;
	}
	if (id && recording->notes.count < notes_max)
		*vec_add(&recording->notes) = (struct note){ .text = id, .warning = warning };
}

void recording_add_note(struct recording *recording, string_id text)
{
	add_note(recording, text, false);
}

void recording_add_warning(struct recording *recording, const char *text)
{
	add_note(recording, catalog_add_string(recording->catalog, text), true);
}

string_id recording_host_of(const struct recording *recording, thread_index thread)
{
	if (!recording->many_hosts)
		return 0;
	return recording->sources.items[recording->threads.items[thread].source].info.host;
}

uint64_t recording_threshold_ns(const struct recording *recording)
{
	uint64_t threshold_ns = 0;

	vec_for_each(source, &recording->sources)
		threshold_ns = MAX(threshold_ns, source->info.threshold_ns);
	return threshold_ns;
}

bool recording_was_sample_only(const struct recording *recording, uint64_t time_ns)
{
	vec_for_each(run, &recording->sample_only_runs)
		if (interval_overlap(*run, time_ns, 1))
			return true;
	return false;
}

uint64_t recording_lost_count(const struct recording *recording)
{
	uint64_t count = 0;

	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		count += recording->lost[loss];
	return count;
}

struct formatted recording_clock_time(const struct recording *recording, uint64_t time_ns)
{
	uint64_t local_ns = recording->start_unix_ns + (time_ns - recording->start_ns) +
			    (uint64_t)recording->sources.items[0].info.utc_offset_s * NS_PER_S;
	unsigned second = local_ns / NS_PER_S % (24ULL * 60 * 60);
	struct formatted formatted;

	snprintf(formatted.text, sizeof(formatted.text), "%02u:%02u:%02u.%03u", second / 3600,
		 second / 60 % 60, second % 60, (unsigned)(local_ns / NS_PER_MS % 1000));
	return formatted;
}

char *family_name(const struct recording *recording, string_id comm, bool several_names)
{
	const char *name = catalog_string(recording->catalog, comm);
	char *text = xcalloc(strlen(name) + 1, 1), *end = text;

	for (const char *c = name; *c; c++) {
		if (!several_names || !isdigit((unsigned char)*c))
			*end++ = *c;
		else if (!isdigit((unsigned char)c[1]))
			*end++ = '*';
	}
	return text;
}

uint64_t key_of_family(const char *comm)
{
	uint64_t key = 0;

	for (; *comm; comm++)
		if (!isdigit((unsigned char)*comm))
			key = hash_mix(key, (unsigned char)*comm);
	return key;
}
