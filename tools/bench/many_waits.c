/* Writes a recording shaped like one of the `crowd` workload, of any size and without root:
 * 200 threads, stacks 30 frames deep, 40,000 waits and 1,000 samples a second.
 * With `tangled`, each wait is on a futex and a random thread ends it, instead of a timer;
 * then it runs on a random CPU, after another random thread.
 * usage: many_waits FILE WAITS [tangled] */
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/units.h"
#include "store/sink.h"

enum {
	THREADS = 200,
	CPUS = 64,
	STACKS = 64,
	DEPTH = 30,
	ROUNDS_PER_CHECKPOINT = 200,
	WAITS_PER_SAMPLE = 40,
};

#define START_NS (1000 * NS_PER_S)
#define START_UNIX_NS (1700000000 * NS_PER_S)
/* In a round each thread runs, waits once, and runs again. */
#define ROUND_NS (NS_PER_S / ROUNDS_PER_CHECKPOINT)

struct writer {
	struct catalog *catalog;
	struct sink *sink;
	bool tangled;
	string_id comm;
	object_id futex;
	stack_id stacks[STACKS];
	struct totals totals[THREADS]; /* at now_ns */
	uint64_t now_ns, noise;
};

static uint64_t below(struct writer *writer, uint64_t limit)
{
	writer->noise = hash_mix(writer->noise, limit);
	return writer->noise % limit;
}

static stack_id make_stack(struct catalog *catalog, unsigned variant)
{
	const struct module module = { .path = catalog_add_string(catalog, "/usr/bin/server") };
	stack_id stack = 0;

	for (unsigned depth = 0; depth < DEPTH; depth++) {
		AUTO_FREE char *name = xasprintf("step_%u_%u", depth, variant % (2 * depth + 6));
		struct frame frame = { .module = catalog_add_module(catalog, &module),
				       .name = catalog_add_string(catalog, name) };

		frame.offset = 64 * (uint64_t)frame.name;
		stack = catalog_add_stack(catalog, stack, catalog_add_frame(catalog, &frame));
	}
	return stack;
}

static struct error *put_checkpoint(struct writer *writer, uint64_t rounds)
{
	for (thread_id thread = 1; thread <= THREADS; thread++) {
		struct record record = { .type = RECORD_PROGRESS,
					 .progress = { .thread = thread,
						       .time_ns = writer->now_ns,
						       .totals = writer->totals[thread - 1],
						       .tally.switches = rounds } };

		TRY(sink_put(writer->sink, &record));
	}

	struct record checkpoint = { .type = RECORD_CHECKPOINT,
				     .checkpoint = { .time_ns = writer->now_ns,
						     .unix_ns = START_UNIX_NS + writer->now_ns -
								START_NS } };

	return sink_put(writer->sink, &checkpoint);
}

static struct error *put_start(struct writer *writer)
{
	struct record info = {
		.type = RECORD_INFO,
		.info = { .recording_id = 1,
			  .start_ns = START_NS,
			  .start_unix_ns = START_UNIX_NS,
			  .threshold_ns = NS_PER_MS,
			  .cpu_count = CPUS,
			  .sampling_event = catalog_add_string(writer->catalog, "cpu-clock"),
			  .weight_is_ns = true },
	};

	TRY(sink_put(writer->sink, &info));
	for (thread_id thread = 1; thread <= THREADS; thread++) {
		struct record record = { .type = RECORD_THREAD,
					 .thread = { .thread = thread,
						     .time_ns = START_NS,
						     .pid = 1,
						     .tid = thread,
						     .comm = writer->comm } };

		TRY(sink_put(writer->sink, &record));
	}
	return put_checkpoint(writer, 0);
}

static void tangle(struct writer *writer, struct record_wait *wait)
{
	thread_id waker = 1 + below(writer, THREADS), holder = 1 + below(writer, THREADS);

	wait->cpu = below(writer, CPUS);
	wait->cpu_holder =
		(struct task){ .thread = holder, .pid = 1, .tid = holder, .comm = writer->comm };
	wait->cause.reason = REASON_FUTEX;
	wait->cause.object = writer->futex;
	wait->waker = (struct waker){
		.kind = WAKER_THREAD,
		.task = { .thread = waker, .pid = 1, .tid = waker, .comm = writer->comm },
		.stack = writer->stacks[below(writer, STACKS)]
	};
}

static struct error *put_turn(struct writer *writer, thread_id thread)
{
	struct totals *totals = &writer->totals[thread - 1];
	uint64_t run_ns = 1 + below(writer, 20 * NS_PER_US);
	struct record record = { .type = RECORD_WAIT, .wait = { .thread = thread } };
	struct record_wait *wait = &record.wait;

	totals->ns[STATE_ON_CPU] += run_ns;
	wait->start_ns = writer->now_ns + run_ns;
	wait->totals = *totals;
	wait->runnable_ns = 1 + below(writer, 50 * NS_PER_US);
	wait->blocked_ns = ROUND_NS - 40 * NS_PER_US - wait->runnable_ns;
	wait->cause = (struct cause){ .stack = writer->stacks[below(writer, STACKS)],
				      .reason = REASON_SLEEP,
				      .queue_reason = REASON_RUN_QUEUE,
				      .sleep_kind = SLEEP_INTERRUPTIBLE };
	wait->waker.kind = WAKER_TIMER;
	if (writer->tangled)
		tangle(writer, wait);
	totals->ns[STATE_BLOCKED] += wait->blocked_ns;
	totals->ns[STATE_RUNNABLE] += wait->runnable_ns;
	totals->ns[STATE_ON_CPU] += 40 * NS_PER_US - run_ns;
	if (!below(writer, WAITS_PER_SAMPLE)) {
		struct record sample = { .type = RECORD_SAMPLE,
					 .sample = { .thread = thread,
						     .time_ns = writer->now_ns,
						     .weight = NS_PER_MS,
						     .stack = wait->cause.stack } };

		TRY(sink_put(writer->sink, &sample));
	}
	return sink_put(writer->sink, &record);
}

static struct error *write_recording(struct writer *writer, const char *path, const char *count)
{
	uint64_t waits;

	TRY(parse_integer(count, THREADS, UINT32_MAX, &waits));
	TRY(sink_create(&(struct sink_options){ .path = path }, writer->catalog, &writer->sink));
	writer->comm = catalog_add_string(writer->catalog, "worker");
	writer->futex = catalog_add_object(
		writer->catalog,
		&(struct object){ .kind = OBJECT_FUTEX,
				  .address = 0x55d0,
				  .name = catalog_add_string(writer->catalog, "queue") });
	for (unsigned i = 0; i < STACKS; i++)
		writer->stacks[i] = make_stack(writer->catalog, i);
	TRY(put_start(writer));
	for (uint64_t round = 1, last = waits / THREADS; round <= last; round++) {
		for (thread_id thread = 1; thread <= THREADS; thread++)
			TRY(put_turn(writer, thread));
		writer->now_ns += ROUND_NS;
		if (round == last || round % ROUNDS_PER_CHECKPOINT == 0)
			TRY(put_checkpoint(writer, (round - 1) % ROUNDS_PER_CHECKPOINT + 1));
	}
	return sink_put(writer->sink, &(struct record){ .type = RECORD_END });
}

int main(int argc, char **argv)
{
	struct writer writer = { .catalog = catalog_create(),
				 .tangled = argc == 4 && !strcmp(argv[3], "tangled"),
				 .now_ns = START_NS };
	struct error *error = argc == 3 + writer.tangled
				      ? write_recording(&writer, argv[1], argv[2])
				      : error_usage("usage: many_waits FILE WAITS [tangled]");

	if (error)
		notice("%s", error->message);
	if (writer.sink)
		sink_destroy(writer.sink);
	catalog_destroy(writer.catalog);
	return error != NULL;
}
