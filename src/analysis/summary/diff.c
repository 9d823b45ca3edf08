#include "analysis/summary/diff.h"

#include "analysis/scan/interval.h"

static string_id rename_string(struct catalog *names, const struct catalog *catalog, string_id id)
{
	return catalog_add_string(names, catalog_string(catalog, id));
}

/* The first frame of a name stands for all. */
static frame_id rename_frame(struct diff *diff, const struct catalog *catalog, frame_id id)
{
	struct catalog *names = diff->names.catalog;
	const struct frame *frame = catalog_frame(catalog, id);
	struct frame named = { .name = rename_string(names, catalog, frame->name),
			       .kind = frame->kind,
			       .unnamed = frame->unnamed,
			       .traits = frame->traits };
	uint64_t key = (uint64_t)named.kind << 32 | named.name;

	if (!map_get(&diff->frames, key))
		map_put(&diff->frames, key, catalog_add_frame(names, &named));
	return map_get(&diff->frames, key);
}

/* For each stack of `catalog`, the one in the diff's. The caller frees the array. */
static stack_id *rename_stacks(struct diff *diff, const struct catalog *catalog)
{
	uint32_t count = catalog_counts(catalog).stacks;
	stack_id *renamed = xcalloc((size_t)count + 1, sizeof(*renamed));

	for (stack_id id = 1; id < count; id++) {
		struct stack stack = catalog_stack(catalog, id);

		renamed[id] = catalog_add_stack(diff->names.catalog, renamed[stack.caller],
						rename_frame(diff, catalog, stack.frame));
	}
	return renamed;
}

static bool is_whole_run(const struct recording *recording)
{
	vec_for_each(thread, &recording->threads)
		if (thread->task_kind == TASK_THREAD &&
		    (!thread->exited || thread->first_ns <= recording->start_ns))
			return false;
	return recording->threads.count;
}

static void add_requests(struct request_diff *diff, enum side side,
			 const struct recording *recording, struct catalog *names)
{
	diff->is_one_sided |= recording->sample_only_ns == recording->recorded_ns;
	diff->stalls[side] = recording->stalls;
	vec_for_each(totals, &recording->endpoints) {
		if (!totals->counts.answered || !endpoint_has_turns(totals))
			continue;

		string_id text = catalog_add_string(
			names, catalog_object_text(recording->catalog, totals->endpoint));
		struct request_diff_row *row =
			keyed_item(&diff->rows, &diff->index, text, totals->role);

		row->endpoint = text;
		row->role = totals->role;
		row->sides[side].count = totals->counts.answered;
		row->sides[side].p50_ns = endpoint_percentile_ns(totals, 50);
		row->sides[side].p99_ns = endpoint_percentile_ns(totals, 99);
	}
}

static uint64_t count_of(const struct request_diff_row *row)
{
	return row->sides[SIDE_BEFORE].count + row->sides[SIDE_AFTER].count;
}

static int compare_requests(const void *left, const void *right)
{
	const struct request_diff_row *a = left, *b = right;

	return COMPARE(a->role, b->role)
		       ?: COMPARE(count_of(b), count_of(a))
		       ?: COMPARE(a->endpoint, b->endpoint);
}

void diff_add_side(struct diff *diff, enum side side, const struct profile *profile,
		   const struct recording *recording)
{
	diff->names.catalog = diff->names.catalog ?: catalog_create();
	diff->duration_ns[side] = recording->recorded_ns;
	diff->has_whole_run |= is_whole_run(recording);

	struct catalog *names = diff->names.catalog;
	AUTO_FREE stack_id *stacks = rename_stacks(diff, recording->catalog);

	add_requests(&diff->requests, side, recording, names);
	vec_for_each(entry, &profile->entries) {
		const struct profile_key key = {
			.comm = rename_string(names, recording->catalog, entry->key.comm),
			.stack = stacks[entry->key.stack],
			.state = entry->key.state,
			.reason = entry->key.reason,
			.kernel_thread = entry->key.kernel_thread,
		};

		profile_add(&diff->sides[side], &key, entry->weight);
	}
}

/* Rounds the running sum, so that the total is scaled exactly. */
static void scale(struct profile *profile, uint64_t to_ns, uint64_t from_ns)
{
	uint64_t sum = 0, given = 0;

	vec_for_each(entry, &profile->entries) {
		sum += entry->weight;
		entry->weight = proportion(sum, to_ns, from_ns) - given;
		given += entry->weight;
	}
}

typedef struct profile_key key_maker(const struct diff *diff, struct profile_key key);

static struct profile_key by_reason(const struct diff *diff, struct profile_key key)
{
	(void)diff;
	return (struct profile_key){ .state = key.state, .reason = key.reason };
}

/* As in folded stacks, where runnable time has no reason. */
static struct profile_key by_stack(const struct diff *diff, struct profile_key key)
{
	(void)diff;
	if (key.state != STATE_BLOCKED)
		key.reason = REASON_NONE;
	return key;
}

/* The reason stands for the kernel's frames, unless there are no others. */
static stack_id skip_kernel(const struct catalog *catalog, stack_id whole)
{
	for (stack_id stack = whole; stack; stack = catalog_stack(catalog, stack).caller)
		if (catalog_frame(catalog, catalog_stack(catalog, stack).frame)->kind !=
		    FRAME_KERNEL)
			return stack;
	return whole;
}

/* Work moves among a pool's numbered threads by chance. */
static string_id without_numbers(const struct recording *names, string_id comm)
{
	AUTO_FREE char *family = family_name(names, comm, true);

	return catalog_add_string(names->catalog, family);
}

static struct profile_key by_user_stack(const struct diff *diff, struct profile_key key)
{
	key.comm = without_numbers(&diff->names, key.comm);
	key.stack = skip_kernel(diff->names.catalog, key.stack);
	return by_stack(diff, key);
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	return COMPARE(diff_distance_ns(b), diff_distance_ns(a))
		       ?: COMPARE(diff_change_ns(b), diff_change_ns(a))
		       ?: COMPARE(a->key.state, b->key.state)
		       ?: COMPARE(a->key.reason, b->key.reason)
		       ?: COMPARE(a->key.comm, b->key.comm)
		       ?: COMPARE(a->key.stack, b->key.stack);
}

static diff_rows group(const struct diff *diff, key_maker *key_of)
{
	CLEANUP(profile_deinit) struct profile sums = { 0 };
	diff_rows rows = { 0 };

	for (int side = 0; side < SIDE_COUNT; side++) {
		vec_for_each(entry, &diff->sides[side].entries) {
			const struct profile_key key = key_of(diff, entry->key);

			profile_add(&sums, &key, entry->weight);
		}
		/* Entries keep their places, so a row is the entry of the same index. */
		for (size_t i = 0; i < sums.entries.count; i++) {
			if (i == rows.count)
				vec_push(&rows,
					 (struct diff_row){ .key = sums.entries.items[i].key });
			rows.items[i].ns[side] = sums.entries.items[i].weight;
			sums.entries.items[i].weight = 0;
		}
	}
	vec_sort(&rows, compare_rows);
	return rows;
}

void diff_compare(struct diff *diff, enum diff_scaling scaling)
{
	diff->absolute =
		scaling == DIFF_ABSOLUTE || (scaling != DIFF_SCALED && diff->has_whole_run);
	if (!diff->absolute)
		scale(&diff->sides[SIDE_BEFORE], diff->duration_ns[SIDE_AFTER],
		      diff->duration_ns[SIDE_BEFORE]);
	if (diff->requests.is_one_sided) {
		diff->requests.rows.count = 0;
		memset(diff->requests.stalls, 0, sizeof(diff->requests.stalls));
	}
	vec_sort(&diff->requests.rows, compare_requests);
	diff->reasons = group(diff, by_reason);
	diff->stacks = group(diff, by_stack);
	diff->user_stacks = group(diff, by_user_stack);
	for (int state = 0; state < STATE_COUNT; state++)
		vec_push(&diff->states, (struct diff_row){ .key.state = state });
	vec_for_each(row, &diff->reasons) {
		for (int side = 0; side < SIDE_COUNT; side++)
			diff->states.items[row->key.state].ns[side] += row->ns[side];
	}
}

void diff_deinit(struct diff *diff)
{
	key_index_deinit(&diff->requests.index);
	vec_deinit(&diff->requests.rows);
	vec_deinit(&diff->states);
	vec_deinit(&diff->reasons);
	vec_deinit(&diff->stacks);
	vec_deinit(&diff->user_stacks);
	for (int side = 0; side < SIDE_COUNT; side++)
		profile_deinit(&diff->sides[side]);
	map_deinit(&diff->frames);
	recording_deinit(&diff->names);
}
