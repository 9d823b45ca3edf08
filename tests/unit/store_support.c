#include "store_support.h"

#include <stdio.h>

#include "base/map.h"
#include "store/schema.h"

struct reading read_recording(const char *path, struct catalog *catalog)
{
	struct reading reading = { 0 };
	struct reader *reader;
	const struct record *record;
	struct error *error = reader_open(path, catalog, &reader);

	while (!error && !(error = reader_next(reader, &record)) && record)
		vec_push(&reading.records, *record);
	if (error)
		reading.error = xstrdup(error->message);
	else if (reader_damage(reader))
		reading.damage = xstrdup(reader_damage(reader));
	if (reader)
		reading.unknown_entries = reader_unknown_entries(reader);
	error_destroy(error);
	reader_close(reader);
	return reading;
}

void reading_deinit(struct reading *reading)
{
	vec_deinit(&reading->records);
	free(reading->error);
	free(reading->damage);
}

void collect_record(void *records, const struct record *record)
{
	vec_push((record_vec *)records, *record);
}

bool same_record(const struct record *a, const struct record *b)
{
	const struct schema *schema = schema_of(a->type);

	if (a->type != b->type)
		return false;
	for (const struct field *field = schema->fields; field < schema->end; field++) {
		for (size_t i = 0; i < field->count; i++) {
			if (field_get(field, a, i) != field_get(field, b, i))
				return false;
		}
	}
	return true;
}

byte_vec load_bytes(const char *path)
{
	FILE *file = fopen(path, "re");
	byte_vec bytes = { 0 };
	uint8_t piece[4096];

	if (!file)
		abort();
	while (!feof(file) && !ferror(file))
		wire_append(&bytes, piece, fread(piece, 1, sizeof(piece), file));
	fclose(file);
	return bytes;
}

void save_bytes(const char *path, const void *bytes, size_t size)
{
	/* Truncating instead would make ext4 flush the file each time. */
	remove(path);

	FILE *file = fopen(path, "we");

	if (!file || fwrite(bytes, 1, size, file) != size || fclose(file))
		abort();
}

uint64_t seeded_random(uint64_t *seed)
{
	return hash_mix(1, ++*seed);
}

static const char *some_stack(uint64_t *seed)
{
	static const char *const stacks[] = {
		"main;serve;read;pipe_read_[k]", "main;serve;lock;futex_wait_[k]", "main;parse",
		"[truncated];deep;deep;deep",    "start;work;nanosleep_[k]",       "start;work",
	};

	return stacks[seeded_random(seed) % ARRAY_SIZE(stacks)];
}

static void script_wait(struct synthetic *s, uint64_t *seed, thread_id thread, uint64_t ns)
{
	uint64_t runnable_ns = seeded_random(seed) % (ns / 4 + 1);
	struct record_wait *wait = synthetic_wait(s, thread, ns, runnable_ns, some_stack(seed));

	wait->cpu = seeded_random(seed) % 3;
	wait->cause.reason = 1 + seeded_random(seed) % REASON_KERNEL_IDLE;
	wait->cause.timed = seeded_random(seed) % 2;
	wait->cause.object = synthetic_object(s, seeded_random(seed) % 2 ? "pipe:[7]" : NULL);
	wait->waker.kind = seeded_random(seed) % WAKER_KIND_COUNT;
	if (wait->waker.kind == WAKER_THREAD) {
		wait->waker.task = synthetic_task(s, 1 + seeded_random(seed) % thread);
		wait->waker.stack = synthetic_stack(s, some_stack(seed));
	} else if (wait->waker.kind == WAKER_IRQ) {
		wait->waker.source = synthetic_string(s, "block");
	}
	if (seeded_random(seed) % 2)
		wait->cpu_holder = synthetic_task(s, 1 + seeded_random(seed) % thread);
}

static void script_step(struct synthetic *s, uint64_t *seed, thread_id thread)
{
	uint64_t choice = seeded_random(seed) % 100,
		 ns = 1 + seeded_random(seed) % (90 * NS_PER_MS);
	int64_t before_ns = synthetic_now(s, thread);

	if (choice < 35) {
		synthetic_run(s, thread, ns, some_stack(seed));
	} else if (choice < 75) {
		script_wait(s, seed, thread, NS_PER_MS + ns);
	} else if (choice < 78) {
		script_wait(s, seed, thread, NS_PER_MS + 30 * ns);
	} else if (choice < 92) {
		synthetic_short_wait(s, thread, ns / 200, ns / 900, some_stack(seed));
	} else if (choice < 98) {
		synthetic_run(s, thread, ns, NULL);
		synthetic_span(s, thread, "request", before_ns);
	} else {
		synthetic_rename(s, thread, choice % 2 ? "renamed" : "worker");
	}
}

void script_busy_threads(struct synthetic *s, uint64_t seed, int thread_count, uint64_t ns)
{
	seed <<= 32;
	for (int i = 0; i < thread_count; i++) {
		int64_t birth_ns = i % 3 == 2 ? seeded_random(&seed) % (ns / 2) : 0;
		int64_t death_ns = i % 4 == 3 ? birth_ns + seeded_random(&seed) % (ns / 2) : ns;
		thread_id thread =
			synthetic_thread(s, 100 + i / 2 * 2, 100 + i, "worker", birth_ns);

		while (synthetic_now(s, thread) < death_ns)
			script_step(s, &seed, thread);
		synthetic_exit(s, thread);
	}
}
