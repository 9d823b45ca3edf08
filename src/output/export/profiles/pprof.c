/* pprof, with one sample for each thread, stack and object. */
#include "output/export/export.h"

#include "output/export/export_samples.h"
#include "output/export/export_threads.h"
#include "output/export/profiles/pprof_writer.h"

enum {
	VALUE_FIRST_COUNTER = PPROF_TIME_COUNT,
	/* The sampled event follows the counters. */
	VALUES_MAX = VALUE_FIRST_COUNTER + COUNTERS_MAX + 1,
};

/* Without padding: it is hashed and compared as bytes. */
struct total_key {
	thread_index thread;
	string_id comm;
	object_id object;
	stack_id stack;
	uint16_t state, reason;
};

struct total {
	struct total_key key;
	int64_t values[VALUES_MAX];
	int64_t periods;
};

struct pprof {
	const struct recording *recording;
	string_id sampled_event;
	VEC(struct total) totals;
	struct map total_index;
	struct pprof_writer writer;
};

static struct total *total_of(struct pprof *pprof, const struct total_key *key)
{
	uint64_t hash = hash_bytes(0, key, sizeof(*key));

	for (uint64_t found; (found = map_get(&pprof->total_index, hash)); hash++)
		if (!memcmp(&pprof->totals.items[found - 1].key, key, sizeof(*key)))
			return &pprof->totals.items[found - 1];

	struct total *total = vec_add(&pprof->totals);

	total->key = *key;
	map_put(&pprof->total_index, hash, pprof->totals.count);
	return total;
}

static void take_sample(void *context, const struct sample *sample)
{
	struct pprof *pprof = context;
	struct total_key key = {
		.thread = sample->thread,
		.comm = sample->comm,
		.object = sample->state == STATE_BLOCKED ? sample->object : 0,
		.stack = sample->stack,
		.state = sample->state,
		.reason = sample->reason,
	};
	struct total *total = total_of(pprof, &key);
	int64_t *values = total->values;

	pprof_add_value(&total->periods, sample->period);
	pprof_add_value(&values[PPROF_WALL], sample->weight_ns);
	pprof_add_value(&values[pprof_value_of(sample->state)], sample->weight_ns);
	for (uint32_t i = 0; sample->counters && i < pprof->recording->counter_count; i++)
		pprof_add_value(&values[VALUE_FIRST_COUNTER + i], sample->counters[i]);
}

static void take_wait(void *context, const struct wait_event *wait)
{
	struct sample parts[WAIT_PARTS_MAX];

	for (size_t i = 0, count = wait_event_parts(wait, parts); i < count; i++)
		take_sample(context, &parts[i]);
}

static void write_sample(struct pprof *pprof, struct total *total)
{
	const struct recording *recording = pprof->recording;
	const struct catalog *catalog = recording->catalog;
	const struct total_key *key = &total->key;
	const struct thread *thread = &recording->threads.items[key->thread];
	struct pprof_writer *writer = &pprof->writer;
	size_t count = VALUE_FIRST_COUNTER + recording->counter_count;

	pprof_add_label(writer, "thread", catalog_string(catalog, key->comm), 0);
	pprof_add_label(writer, "state", state_name(key->state), 0);
	pprof_add_label(writer, "reason", reason_name(key->reason), 0);
	pprof_add_label(writer, "object", catalog_object_text(catalog, key->object), 0);
	pprof_add_label(writer, "host",
			catalog_string(catalog, recording->sources.items[thread->source].info.host),
			0);
	pprof_add_label(writer, "pid", "", thread->pid);
	pprof_add_label(writer, "tid", "", thread->tid);
	if (pprof->sampled_event) {
		if (thread_samples_event(recording, key->thread, pprof->sampled_event))
			total->values[count] = total->periods;
		count++;
	}
	pprof_write_sample(writer, key->stack, total->values, count);
}

static void write_header(struct pprof *pprof)
{
	const struct recording *recording = pprof->recording;
	AUTO_FREE char *title = export_title(recording);

	for (uint32_t i = 0; i < recording->counter_count; i++)
		pprof_write_sample_type(&pprof->writer,
					catalog_string(recording->catalog, recording->counters[i]),
					"count");
	if (pprof->sampled_event)
		pprof_write_sample_type(&pprof->writer,
					catalog_string(recording->catalog, pprof->sampled_event),
					"count");
	pprof_write_comment(&pprof->writer, title);
}

/* pprof takes the first mapping for the program, so that must not be a library. */
static void add_main_mapping(struct pprof *pprof)
{
	const struct catalog *catalog = pprof->recording->catalog;
	AUTO_FREE uint64_t *weights = xcalloc(catalog_counts(catalog).modules, sizeof(*weights));
	module_id heaviest = 0;

	vec_for_each(total, &pprof->totals) {
		for (stack_id id = total->key.stack; id; id = catalog_stack(catalog, id).caller) {
			const struct frame *frame =
				catalog_frame(catalog, catalog_stack(catalog, id).frame);

			if (module_layout_address(pprof->writer.code.layout, frame))
				weights[frame->module] += total->values[PPROF_WALL];
		}
	}
	for (module_id id = 1; id < catalog_counts(catalog).modules; id++) {
		const char *path = catalog_string(catalog, catalog_module(catalog, id)->path);

		if (weights[id] > weights[heaviest] && path[0] != '[' &&
		    !strstr(basename(path), ".so"))
			heaviest = id;
	}
	if (heaviest)
		code_tables_mapping(&pprof->writer.code, heaviest);
}

static void pprof_deinit(struct pprof *pprof)
{
	vec_deinit(&pprof->totals);
	map_deinit(&pprof->total_index);
}

struct error *export_pprof(struct export_job *job)
{
	struct recording *recording = &job->timeline.recording;
	CLEANUP(pprof_deinit) struct pprof pprof = { .recording = recording };
	struct scan_visitor visitor = { .context = &pprof,
					.wait = take_wait,
					.sample = take_sample };

	TRY(scan(job->input, &visitor, recording));
	pprof.sampled_event = sampled_event(recording);
	pprof_writer_init(&pprof.writer, job->out, &job->labels, recording->start_unix_ns,
			  recording->recorded_ns);
	write_header(&pprof);
	add_main_mapping(&pprof);
	vec_for_each(total, &pprof.totals)
		write_sample(&pprof, total);
	pprof_writer_finish(&pprof.writer);
	return NULL;
}
