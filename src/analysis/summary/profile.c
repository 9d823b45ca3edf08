#include "analysis/summary/profile.h"

#include <strings.h>

struct loader {
	struct profile *profile;
	const struct recording *recording;
	const struct profile_options *options;
	/* Where the counter is, among the first counters_searched of the recording. */
	uint32_t counter_place, counters_searched;
};

static uint64_t hash_key(const struct profile_key *key)
{
	uint64_t hash = hash_mix(0, (uint64_t)key->comm << 32 | key->stack);

	hash = hash_mix(hash, (uint64_t)key->waker_comm << 32 | key->waker_stack);
	return hash_mix(hash, (uint64_t)key->host << 32 | (uint64_t)key->waker_kind << 16 |
				      (uint64_t)key->state << 8 | key->reason);
}

static bool same_key(const struct profile_key *a, const struct profile_key *b)
{
	return a->stack == b->stack && a->comm == b->comm && a->host == b->host &&
	       a->waker_comm == b->waker_comm && a->waker_stack == b->waker_stack &&
	       a->waker_kind == b->waker_kind && a->state == b->state && a->reason == b->reason &&
	       a->kernel_thread == b->kernel_thread && a->task_kind == b->task_kind;
}

void profile_add(struct profile *profile, const struct profile_key *key, uint64_t weight)
{
	uint64_t hash = hash_key(key);

	if (!weight)
		return;
	for (uint64_t number; (number = map_get(&profile->index, hash)); hash++) {
		struct profile_entry *entry = &profile->entries.items[number - 1];

		if (same_key(&entry->key, key)) {
			entry->weight += weight;
			return;
		}
	}
	vec_push(&profile->entries, (struct profile_entry){ *key, weight });
	map_put(&profile->index, hash, profile->entries.count);
}

void profile_deinit(struct profile *profile)
{
	vec_deinit(&profile->entries);
	map_deinit(&profile->index);
}

struct profile_key profile_key_of(const struct recording *recording, thread_index thread,
				  string_id comm, stack_id stack)
{
	return (struct profile_key){
		.host = recording_host_of(recording, thread),
		.comm = comm,
		.stack = stack,
		.kernel_thread = recording->threads.items[thread].kernel_thread,
		.task_kind = recording->threads.items[thread].task_kind,
	};
}

static void add_wait(void *context, const struct wait_event *wait)
{
	const struct loader *loader = context;
	const struct waker *waker = &wait->waker;
	struct profile_key key =
		profile_key_of(loader->recording, wait->thread, wait->comm, wait->cause.stack);

	key.state = STATE_RUNNABLE;
	key.reason = loader->options->queue_reasons ? wait->cause.queue_reason : REASON_NONE;
	profile_add(loader->profile, &key, wait->runnable_ns);
	key.state = STATE_BLOCKED;
	key.reason = wait->cause.reason;
	if (loader->options->wakers && waker->kind != WAKER_UNKNOWN) {
		key.waker_kind = waker->kind;
		key.waker_comm = waker->kind == WAKER_THREAD ? waker->task.comm : waker->source;
		key.waker_stack = waker->stack;
	}
	profile_add(loader->profile, &key, wait->blocked_ns);
}

/* The list grows with each file. */
static bool find_counter(struct loader *loader)
{
	const struct recording *recording = loader->recording;

	while (loader->counter_place == COUNTERS_MAX &&
	       loader->counters_searched < recording->counter_count) {
		uint32_t place = loader->counters_searched++;

		if (!strcasecmp(catalog_string(recording->catalog, recording->counters[place]),
				loader->options->counter))
			loader->counter_place = place;
	}
	return loader->counter_place < COUNTERS_MAX;
}

static void add_sample(void *context, const struct sample *sample)
{
	struct loader *loader = context;
	struct profile_key key =
		profile_key_of(loader->recording, sample->thread, sample->comm, sample->stack);

	key.state = sample->state;
	if (sample->state == STATE_BLOCKED || loader->options->queue_reasons)
		key.reason = sample->reason;
	if (!loader->options->counter)
		profile_add(loader->profile, &key, sample->weight_ns);
	else if (sample->counters && find_counter(loader))
		profile_add(loader->profile, &key, sample->counters[loader->counter_place]);
}

/* Exact waits come through add_wait(), with their wakers. */
static void add_sampled_tasks(struct profile *profile, const struct recording *recording,
			      const struct filter *filter)
{
	vec_for_each(waits, &recording->task_waits.list) {
		string_id host = recording->sources.items[waits->source].info.host;

		if (waits->sampled &&
		    !(filter->no_idle && task_waits_are_idle(waits, recording->catalog)))
			profile_add(profile,
				    &(struct profile_key){ .host = recording->many_hosts ? host : 0,
							   .comm = waits->comm,
							   .stack = waits->stack,
							   .state = STATE_BLOCKED,
							   .reason = waits->reason,
							   .task_kind = waits->task_kind },
				    waits->ns);
	}
}

static struct error *no_such_counter(const struct recording *recording, const char *wanted)
{
	AUTO_FREE char *known = NULL;

	if (!recording->counter_count)
		return error_new("the recording has no counters; record with -e '{cpu-clock,%s}'",
				 wanted);
	for (size_t i = 0; i < recording->counter_count; i++) {
		AUTO_FREE char *earlier = known;

		known = xasprintf("%s%s%s", earlier ?: "", i ? ", " : "",
				  catalog_string(recording->catalog, recording->counters[i]));
	}
	return error_new("the recording has no counter '%s'; it has %s", wanted, known);
}

struct error *profile_load(struct profile *profile, struct recording *recording,
			   const struct input *input, const struct profile_options *options)
{
	struct loader loader = { .profile = profile,
				 .recording = recording,
				 .options = options,
				 .counter_place = COUNTERS_MAX };
	const struct scan_visitor visitor = {
		.context = &loader,
		.task_waits = !options->counter && filter_has_state(&input->filter, STATE_BLOCKED),
		.wait = options->counter ? NULL : add_wait,
		.sample = add_sample,
	};

	TRY(scan(input, &visitor, recording));
	if (input->filter.whose != WHOSE_THREADS)
		add_sampled_tasks(profile, recording, &input->filter);
	if (options->counter && !find_counter(&loader))
		return no_such_counter(recording, options->counter);
	return NULL;
}
