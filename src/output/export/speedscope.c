/* speedscope's own format: for each thread, weighted stacks in time order. */
#include "output/export/export.h"

#include "base/version.h"
#include "output/export/export_samples.h"
#include "output/export/export_threads.h"
#include "output/json.h"
#include "output/stack_volume.h"

/* Frames are just names, so that a function is one box whatever its lines, as in `flame`. */
struct speedscope {
	struct json json;
	const struct recording *recording;
	struct labels *labels;
	label_list names;
	struct map name_index; /* from a label to its index plus 1 */
	VEC(uint32_t) path;
	struct text_cache stacks;
};

static void push_frame(struct speedscope *speedscope, const char *label)
{
	if (!map_get(&speedscope->name_index, (uintptr_t)label)) {
		vec_push(&speedscope->names, label);
		map_put(&speedscope->name_index, (uintptr_t)label, speedscope->names.count);
	}
	vec_push(&speedscope->path, map_get(&speedscope->name_index, (uintptr_t)label) - 1);
}

/* The key is the stack, the state and the reason. */
static void spell_stack(FILE *out, uint64_t key, void *context)
{
	struct speedscope *speedscope = context;
	const struct catalog *catalog = speedscope->recording->catalog;

	push_frame(speedscope, labels_state(speedscope->labels, (uint8_t)(key >> 8), (uint8_t)key));
	for (stack_id id = key >> 16; id; id = catalog_stack(catalog, id).caller)
		push_frame(speedscope,
			   labels_frame(speedscope->labels, catalog_stack(catalog, id).frame));
	for (char lead = '['; speedscope->path.count; lead = ',')
		fprintf(out, "%c%u", lead, speedscope->path.items[--speedscope->path.count]);
	putc(']', out);
}

static void write_stack(struct speedscope *speedscope, const struct sample *sample)
{
	uint64_t key = (uint64_t)sample->stack << 16 | sample->state << 8 | sample->reason;
	const struct piece *piece =
		text_cache_get(&speedscope->stacks, key, spell_stack, speedscope);

	json_key(&speedscope->json, NULL);
	json_put_literal(&speedscope->json, piece->bytes, piece->size);
}

static void join_equal_neighbours(sample_list *samples)
{
	struct sample *last = NULL;
	size_t kept = 0;

	vec_for_each(sample, samples) {
		if (last && last->stack == sample->stack && last->state == sample->state &&
		    last->reason == sample->reason) {
			last->weight_ns += sample->weight_ns;
		} else {
			last = &samples->items[kept++];
			*last = *sample;
		}
	}
	samples->count = kept;
}

static void write_profile(struct speedscope *speedscope, thread_index index,
			  const sample_list *samples)
{
	const struct thread *thread = &speedscope->recording->threads.items[index];
	const char *comm = export_comm(speedscope->labels, index, thread->comm);
	AUTO_FREE char *name = xasprintf("%s (%u)", comm, thread->tid);
	struct json *json = &speedscope->json;
	uint64_t total_ns = 0;

	json_begin_object(json, NULL);
	json_string(json, "type", "sampled");
	json_string(json, "name", name);
	json_string(json, "unit", "nanoseconds");
	json_begin_array(json, "samples");
	vec_for_each(sample, samples)
		write_stack(speedscope, sample);
	json_end_array(json);
	json_begin_array(json, "weights");
	vec_for_each(sample, samples) {
		json_uint(json, NULL, sample->weight_ns);
		total_ns += sample->weight_ns;
	}
	json_end_array(json);
	json_uint(json, "startValue", 0);
	json_uint(json, "endValue", total_ns);
	json_end_object(json);
}

/* The one to open first is the thread that ran most: idle ones have as much wall time. */
static void write_profiles(struct speedscope *speedscope, const struct timeline *timeline)
{
	uint64_t most_on_cpu_ns = 0;
	size_t written = 0, busiest = 0;

	json_begin_array(&speedscope->json, "profiles");
	for (thread_index i = 0; i < timeline->lanes.count; i++) {
		uint64_t on_cpu_ns = timeline->recording.threads.items[i].totals.ns[STATE_ON_CPU];
		CLEANUP(sample_list_deinit) sample_list samples = { 0 };

		sample_list_add_lane(&samples, &timeline->lanes.items[i]);
		if (!samples.count)
			continue;
		sample_list_sort(&samples);
		join_equal_neighbours(&samples);
		write_profile(speedscope, i, &samples);
		if (on_cpu_ns > most_on_cpu_ns) {
			most_on_cpu_ns = on_cpu_ns;
			busiest = written;
		}
		written++;
	}
	json_end_array(&speedscope->json);
	json_uint(&speedscope->json, "activeProfileIndex", busiest);
}

static void write_frames(struct speedscope *speedscope)
{
	struct json *json = &speedscope->json;

	json_begin_object(json, "shared");
	json_begin_array(json, "frames");
	vec_for_each(name, &speedscope->names) {
		json_begin_object(json, NULL);
		json_string(json, "name", *name);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

struct error *export_speedscope(struct export_job *job)
{
	TRY(timeline_load(&job->timeline, job->input, TIMELINE_SELECTED_EVENTS));
	TRY(check_timeline_volume(&job->timeline));

	const struct recording *recording = &job->timeline.recording;
	AUTO_FREE char *title = export_title(recording);
	struct speedscope speedscope = {
		.json = { .out = job->out, .lazy = true },
		.recording = recording,
		.labels = &job->labels,
	};
	struct json *json = &speedscope.json;

	json_begin_object(json, NULL);
	json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_string(json, "exporter", "offcpu@" OFFCPU_VERSION);
	json_string(json, "name", title);
	write_profiles(&speedscope, &job->timeline);
	write_frames(&speedscope);
	json_end_object(json);
	vec_deinit(&speedscope.names);
	map_deinit(&speedscope.name_index);
	vec_deinit(&speedscope.path);
	text_cache_deinit(&speedscope.stacks);
	return NULL;
}
