/* A perf.data as `perf record --off-cpu` writes one: cpu-clock and offcpu-time, in nanoseconds. */
#include "output/export/export.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "output/export/perf/perf_records.h"
#include "output/stack_volume.h"

static bool has_build_id(Elf *elf, const char *hex)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	if (size <= 0 || strlen(hex) != 2 * (size_t)size)
		return false;
	for (ssize_t i = 0; i < size; i++) {
		char digits[3];

		snprintf(digits, sizeof(digits), "%02x", ((const uint8_t *)bytes)[i]);
		if (memcmp(digits, hex + 2 * i, 2) != 0)
			return false;
	}
	return true;
}

/* Whether perf, run on this machine, will find the very file that was recorded. */
static bool binary_is_here(const struct catalog *catalog, module_id id)
{
	const struct module *module = catalog_module(catalog, id);
	const char *path = catalog_string(catalog, module->path);
	AUTO_FREE char *path_for_perf = text_printable(path);
	struct stat status;

	/* The path is untrusted, and opening a device or a FIFO has effects. */
	if (path[0] != '/' || strcmp(path, path_for_perf) != 0 || stat(path, &status) ||
	    !S_ISREG(status.st_mode))
		return false;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool same = elf && has_build_id(elf, catalog_string(catalog, module->build_id));

	elf_end(elf);
	return same;
}

static void find_binaries(struct perf_records *records)
{
	const struct catalog *catalog = records->recording->catalog;

	elf_version(EV_CURRENT);
	for (module_id id = 1; id < catalog_counts(catalog).modules; id++)
		records->perf_has_binary[id] =
			records->layout[id].size && binary_is_here(catalog, id);
}

static struct perf_event_attr *add_event(struct perf_file *file, const char *name, uint32_t type,
					 uint64_t config)
{
	struct perf_file_event *event = vec_add(&file->events);

	event->name = name;
	event->attr = (struct perf_event_attr){
		.type = type,
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_RECORDS_SAMPLE_TYPE,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	return &event->attr;
}

/* The counter's type and number, if perf can describe it without the machine that it came from. */
static struct perf_event_attr counter_attr(const struct recording *recording, string_id name)
{
	vec_for_each(source, &recording->sources) {
		vec_for_each(event, &source->events) {
			struct perf_event_attr attr;

			memcpy(&attr, event->attr, sizeof(attr));
			if (event->name == name && attr.type != PERF_TYPE_TRACEPOINT &&
			    attr.type <= PERF_TYPE_RAW)
				return attr;
		}
	}
	return (struct perf_event_attr){ .type = PERF_TYPE_RAW };
}

/* Returns the event's id, or 0 if it needs none. */
static uint64_t add_counter(struct perf_file *file, const struct recording *recording,
			    string_id name)
{
	const char *text = catalog_string(recording->catalog, name);
	struct perf_event_attr attr = counter_attr(recording, name);

	if (!name || !strcmp(text, "cpu-clock"))
		return 0;
	add_event(file, text, attr.type, attr.config);
	return file->events.count;
}

static void add_events(struct perf_file *file, struct perf_records *records)
{
	const struct recording *recording = records->recording;
	struct perf_event_attr *first =
		add_event(file, "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

	first->comm = first->mmap = first->mmap2 = first->ksymbol = true;
	add_event(file, "offcpu-time", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
	for (uint32_t i = 0; i < recording->counter_count; i++)
		records->counter_ids[i] = add_counter(file, recording, recording->counters[i]);
	records->sampled_event = sampled_event(recording);
	records->sampled_event_id = add_counter(file, recording, records->sampled_event);
}

static void describe_machine(struct perf_file *file, const struct recording *recording)
{
	const struct catalog *catalog = recording->catalog;
	const struct record_info *info = &recording->sources.items[0].info;

	file->host = recording->many_hosts ? "several" : catalog_string(catalog, info->host);
	file->kernel = catalog_string(catalog, info->kernel);
	file->architecture = catalog_string(catalog, info->architecture);
	file->command_line = catalog_string(catalog, info->command_line);
	vec_for_each(source, &recording->sources)
		if (source->info.cpu_count > file->cpu_count)
			file->cpu_count = source->info.cpu_count;
}

static void add_lane(sample_list *list, const struct timeline *timeline, const struct lane *lane)
{
	vec_for_each(sample, &lane->samples)
		vec_push(list, *sample);
	vec_for_each(wait, &lane->waits) {
		struct sample parts[WAIT_PARTS_MAX];

		for (size_t i = 0, count = wait_parts(wait, parts); i < count; i++) {
			parts[i].cpu = timeline_wait_cpu(timeline, wait)->number;
			vec_push(list, parts[i]);
		}
	}
}

struct error *export_perf(struct export_job *job)
{
	TRY(timeline_load(&job->timeline, job->input, TIMELINE_SELECTED_EVENTS));
	TRY(check_timeline_volume(&job->timeline));

	const struct recording *recording = &job->timeline.recording;
	struct perf_records records = {
		.recording = recording,
		.labels = &job->labels,
		.threads = export_threads_of(&job->labels),
		.layout = module_layout(recording->catalog),
		.perf_has_binary =
			xcalloc(catalog_counts(recording->catalog).modules, sizeof(bool)),
	};
	struct perf_file file = { .put_records = perf_records_put, .context = &records };

	vec_for_each(lane, &job->timeline.lanes)
		add_lane(&records.samples, &job->timeline, lane);
	sample_list_sort(&records.samples);
	if (!job->embed_names)
		find_binaries(&records);
	add_events(&file, &records);
	describe_machine(&file, recording);
	if (job->to_pipe)
		perf_file_write_piped(&file, job->out);
	else
		perf_file_write(&file, job->out);

	vec_deinit(&file.events);
	sample_list_deinit(&records.samples);
	export_threads_deinit(&records.threads);
	free(records.layout);
	free(records.perf_has_binary);
	return NULL;
}
