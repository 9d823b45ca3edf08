#include "output/export/profiles/process_profiles.h"

#include <sys/param.h>

#include "base/cgroup_path.h"
#include "output/export/export_samples.h"

struct loader {
	struct process_profiles *profiles;
	const struct recording *recording;
	bool with_values;
	attribute_list chosen; /* by the user, for every resource */
	struct key_index names, totals, resources;
	/* A process is known by its main thread, or else by the first one that was seen. */
	thread_index *leaders;   /* by thread_index */
	struct map last_leaders; /* from source and pid to a thread_index plus 1 */
};

static void loader_deinit(struct loader *loader)
{
	attribute_list_deinit(&loader->chosen);
	key_index_deinit(&loader->names);
	key_index_deinit(&loader->totals);
	key_index_deinit(&loader->resources);
	free(loader->leaders);
	map_deinit(&loader->last_leaders);
}

static void add_value(struct loader *loader, struct stack_total *total, uint64_t time_ns,
		      uint64_t ns)
{
	struct process_profiles *profiles = loader->profiles;

	total->ns = MIN(total->ns + ns, INT64_MAX);
	if (loader->with_values)
		vec_push(&profiles->values,
			 (struct timed_value){ .unix_ns = time_ns,
					       .ns = ns,
					       .total = total - profiles->totals.items });
}

static void take_sample(void *context, const struct sample *sample)
{
	struct loader *loader = context;
	string_id cgroup = loader->recording->threads.items[sample->thread].cgroup;

	if (!sample->weight_ns)
		return;

	uint64_t names = key_index_number(&loader->names, sample->comm, cgroup);
	struct stack_total *total =
		keyed_item(&loader->profiles->totals, &loader->totals,
			   key_of_two(sample->thread, sample->stack),
			   key_of_two(names, sample->state << 8 | sample->reason));

	*total = (struct stack_total){ .ns = total->ns,
				       .thread = sample->thread,
				       .comm = sample->comm,
				       .cgroup = cgroup,
				       .stack = sample->stack,
				       .type = sample->state,
				       .reason = sample->reason };
	add_value(loader, total, sample->time_ns, sample->weight_ns);
}

static void take_wait(void *context, const struct wait_event *wait)
{
	struct sample parts[WAIT_PARTS_MAX];

	for (size_t i = 0, count = wait_event_parts(wait, parts); i < count; i++)
		take_sample(context, &parts[i]);
}

static bool is_main(const struct thread *thread)
{
	return thread->tid == thread->pid;
}

/* Threads are in the order of their birth, so a second main thread means that the pid was reused.
 */
static void find_leaders(struct loader *loader)
{
	const struct thread *threads = loader->recording->threads.items;
	size_t count = loader->recording->threads.count;

	loader->leaders = xcalloc(count + 1, sizeof(*loader->leaders));
	for (size_t i = count; i--;)
		if (is_main(&threads[i]) ||
		    !map_get(&loader->last_leaders, key_of_two(threads[i].source, threads[i].pid)))
			map_put(&loader->last_leaders,
				key_of_two(threads[i].source, threads[i].pid), i + 1);
	for (size_t i = 0; i < count; i++) {
		uint64_t key = key_of_two(threads[i].source, threads[i].pid);

		if (is_main(&threads[i]))
			map_put(&loader->last_leaders, key, i + 1);
		loader->leaders[i] = map_get(&loader->last_leaders, key) - 1;
	}
}

static const char *architecture_name(const char *machine)
{
	return !strcmp(machine, "x86_64")    ? "amd64"
	       : !strcmp(machine, "aarch64") ? "arm64"
					     : machine;
}

/* A title, which has ": " in it, tells what the process is doing rather than what it is. */
static const char *name_of_process(const struct catalog *catalog, const struct thread *leader)
{
	const char *label = catalog_string(catalog, leader->label);

	if (leader->kernel_thread)
		return "kernel";
	if (label[0] && !strstr(label, ": "))
		return label;
	return leader->comm ? catalog_string(catalog, leader->comm) : "unknown_service";
}

static void describe(const struct loader *loader, attribute_list *list, const struct thread *leader,
		     const char *cgroup)
{
	const struct catalog *catalog = loader->recording->catalog;
	const struct record_info *info = &loader->recording->sources.items[leader->source].info;
	AUTO_FREE char *service = cgroup_path_service(cgroup);
	AUTO_FREE char *container = cgroup_path_container(cgroup);
	AUTO_FREE char *pod = cgroup_path_pod_uid(cgroup);

	attributes_set(list, ATTRIBUTE_SERVICE, service ?: name_of_process(catalog, leader));
	attributes_set(list, "host.name", catalog_string(catalog, info->host));
	attributes_set(list, "host.arch",
		       architecture_name(catalog_string(catalog, info->architecture)));
	attributes_set_number(list, "process.pid", leader->pid);
	if (leader->inner_pid && leader->inner_pid != leader->pid)
		attributes_set_number(list, "process.vpid", leader->inner_pid);
	attributes_set(list, ATTRIBUTE_PROGRAM, catalog_string(catalog, leader->comm));
	attributes_set(list, ATTRIBUTE_CGROUP, cgroup);
	attributes_set(list, "container.id", container);
	attributes_set(list, "k8s.pod.uid", pod);
	vec_for_each(attribute, &loader->chosen)
		attributes_set(list, attribute->key, attribute->text);
}

static uint64_t unix_time(const struct recording *recording, uint64_t time_ns)
{
	return recording->start_unix_ns + (time_ns - recording->start_ns);
}

static uint32_t resource_of(struct loader *loader, thread_index leader, string_id cgroup)
{
	const struct recording *recording = loader->recording;
	struct resource *resource =
		keyed_item(&loader->profiles->resources, &loader->resources, leader, cgroup);
	const struct thread *thread = &recording->threads.items[leader];
	const struct source *source = &recording->sources.items[thread->source];

	if (!resource->attributes.count) {
		describe(loader, &resource->attributes, thread,
			 catalog_string(recording->catalog, cgroup));
		resource->recording_id = source->info.recording_id;
		resource->start_unix_ns =
			unix_time(recording, MAX(source->info.start_ns, recording->start_ns));
		resource->end_unix_ns =
			unix_time(recording, MIN(source->end_ns, recording->end_ns));
	}
	return resource - loader->profiles->resources.items;
}

static void add_tasks(struct loader *loader, const struct filter *filter)
{
	const struct recording *recording = loader->recording;

	vec_for_each(waits, &recording->task_waits.list) {
		uint32_t leader =
			map_get(&loader->last_leaders, key_of_two(waits->source, waits->pid));
		string_id cgroup = recording_cgroup_of(recording, waits->source, waits->pid);

		if (!leader || (filter->no_idle && task_waits_are_idle(waits, recording->catalog)))
			continue;

		struct stack_total *total = vec_add(&loader->profiles->totals);

		*total = (struct stack_total){ .resource = resource_of(loader, leader - 1, cgroup),
					       .thread = NO_THREAD,
					       .stack = waits->stack,
					       .type = PROFILE_TASKS,
					       .reason = waits->reason,
					       .task_kind = waits->task_kind };
		add_value(loader, total, recording->start_ns, waits->ns);
	}
}

static int compare_values(const void *left, const void *right)
{
	const struct timed_value *a = left, *b = right;

	return COMPARE(a->profile, b->profile)   ?:
	       COMPARE(a->unix_ns, b->unix_ns)   ?:
	       COMPARE(a->total, b->total) ?: COMPARE(a->ns, b->ns);
}

static void place_values(struct process_profiles *profiles, const struct recording *recording)
{
	vec_for_each(value, &profiles->values) {
		const struct stack_total *total = &profiles->totals.items[value->total];
		const struct resource *resource = &profiles->resources.items[total->resource];
		uint64_t unix_ns = unix_time(recording, value->unix_ns);

		value->unix_ns =
			MAX(MIN(unix_ns, resource->end_unix_ns - 1), resource->start_unix_ns);
		value->profile = total->resource * PROFILE_TYPE_COUNT + total->type;
	}
	vec_sort(&profiles->values, compare_values);
}

struct error *process_profiles_load(struct process_profiles *profiles, struct export_job *job,
				    bool with_values)
{
	struct recording *recording = &job->timeline.recording;
	const struct filter *filter = &job->input->filter;
	CLEANUP(loader_deinit)
	struct loader loader = { .profiles = profiles,
				 .recording = recording,
				 .with_values = with_values };
	struct scan_visitor visitor = { .context = &loader,
					.task_waits = filter_has_state(filter, STATE_BLOCKED),
					.wait = take_wait,
					.sample = take_sample };

	TRY(attributes_read_resource(&loader.chosen));
	TRY(scan(job->input, &visitor, recording));
	find_leaders(&loader);
	vec_for_each(total, &profiles->totals)
		total->resource =
			resource_of(&loader, loader.leaders[total->thread], total->cgroup);
	add_tasks(&loader, filter);
	place_values(profiles, recording);
	return NULL;
}

void process_profiles_deinit(struct process_profiles *profiles)
{
	vec_for_each(resource, &profiles->resources)
		attribute_list_deinit(&resource->attributes);
	vec_deinit(&profiles->resources);
	vec_deinit(&profiles->totals);
	vec_deinit(&profiles->values);
}
