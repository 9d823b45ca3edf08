/* Rotation and the flight buffer: files that begin in the middle of a recording. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include <glob.h>
#include <unistd.h>

#include "analysis/scan/scan.h"
#include "base/map.h"
#include "store/schema.h"
#include "store_support.h"

#define END_NS (6500 * NS_PER_MS)

enum {
	THREADS = 12,
	FIRST_TID = 100
};

/* What a scan says, in a form that does not depend on the catalog or on the order of threads. */
struct summary {
	uint64_t start_ns, end_ns;
	struct totals totals[THREADS];
	uint64_t switches[THREADS];
	uint64_t blocked_by_name_ns; /* each wait weighed by a hash of its names */
	uint64_t lost;
};

struct summing {
	struct summary summary;
	struct recording recording;
};

static void add_wait(void *context, const struct wait_event *wait)
{
	struct summing *summing = context;
	const struct catalog *catalog = summing->recording.catalog;
	const char *object = catalog_object_text(catalog, wait->cause.object);
	uint64_t hash = hash_bytes(wait->cause.reason, object, strlen(object));

	for (stack_id at = wait->cause.stack; at; at = catalog_stack(catalog, at).caller) {
		const char *name = catalog_string(
			catalog, catalog_frame(catalog, catalog_stack(catalog, at).frame)->name);

		hash = hash_bytes(hash, name, strlen(name));
	}
	summing->summary.blocked_by_name_ns += hash * wait->blocked_ns;
}

static struct summary summarize(char *const *paths, size_t count, uint64_t from_ns, uint64_t to_ns)
{
	struct input input = { .paths = { (const char **)paths, count, count } };
	struct summing summing = { 0 };

	if (to_ns) {
		input.filter.from =
			(struct time_bound){ TIME_OFFSET, from_ns - SYNTHETIC_START_NS };
		input.filter.to = (struct time_bound){ TIME_OFFSET, to_ns - SYNTHETIC_START_NS };
	}
	assert_null(scan(&input, &(struct scan_visitor){ .context = &summing, .wait = add_wait },
			 &summing.recording));
	assert_true(summing.recording.complete);
	summing.summary.start_ns = summing.recording.start_ns;
	summing.summary.end_ns = summing.recording.end_ns;
	summing.summary.lost = summing.recording.lost[LOSS_RING_FULL];
	vec_for_each(thread, &summing.recording.threads) {
		summing.summary.totals[thread->tid - FIRST_TID] = thread->totals;
		summing.summary.switches[thread->tid - FIRST_TID] = thread->switches;
	}
	recording_deinit(&summing.recording);
	return summing.summary;
}

/* One stream of records, written both to a plain file and to the sink under test. */
struct stream {
	struct synthetic *s;
	record_vec records;
	char *whole_path;
	struct catalog *catalog; /* the sink's */
	struct sink *sink;
	size_t next;
	glob_t numbered;
};

static struct stream start_stream(struct synthetic *s, struct sink_options options)
{
	struct stream stream = { .s = s, .catalog = catalog_create() };
	struct sink *whole;

	stream.whole_path = xasprintf("%s-whole", synthetic_path(s));
	synthetic_play(s, END_NS, collect_record, &stream.records);
	assert_null(sink_create(&(struct sink_options){ .path = stream.whole_path },
				synthetic_catalog(s), &whole));
	vec_for_each(record, &stream.records)
		assert_null(sink_put(whole, record));
	sink_destroy(whole);
	options.path = synthetic_path(s);
	assert_null(sink_create(&options, stream.catalog, &stream.sink));
	return stream;
}

static struct synthetic *busy(uint64_t seed)
{
	struct synthetic *s = synthetic_create();

	script_busy_threads(s, seed, THREADS, END_NS + NS_PER_S);
	synthetic_checkpoint(s, 2 * NS_PER_S)->lost[LOSS_RING_FULL] = 3;
	return s;
}

/* Up to the checkpoint at at_ns, or to the end; with a new catalog every other second. */
static void play_until(struct stream *stream, uint64_t at_ns)
{
	while (stream->next < stream->records.count) {
		struct record record = stream->records.items[stream->next++];

		schema_move_record(&record, synthetic_catalog(stream->s), stream->catalog);
		assert_null(sink_put(stream->sink, &record));
		if (record.type != RECORD_CHECKPOINT)
			continue;
		if (record.checkpoint.time_ns / NS_PER_S % 2) {
			struct catalog *next = catalog_create();

			assert_null(sink_switch_catalog(stream->sink, next));
			catalog_destroy(stream->catalog);
			stream->catalog = next;
		}
		if (record.checkpoint.time_ns == SYNTHETIC_START_NS + at_ns)
			break;
	}
}

static size_t find_numbered(struct stream *stream)
{
	AUTO_FREE char *pattern = xasprintf("%s.*", synthetic_path(stream->s));

	globfree(&stream->numbered);
	glob(pattern, 0, NULL, &stream->numbered);
	return stream->numbered.gl_pathc;
}

static void end_stream(struct stream *stream)
{
	sink_destroy(stream->sink);
	catalog_destroy(stream->catalog);
	synthetic_destroy(stream->s);
	vec_deinit(&stream->records);
	globfree(&stream->numbered);
	free(stream->whole_path);
}

static void assert_is_part(struct stream *stream, const char *path, uint64_t from_ns,
			   uint64_t to_ns)
{
	struct summary part = summarize((char *const *)&path, 1, 0, 0);

	assert_int_equal(part.start_ns, SYNTHETIC_START_NS + from_ns);
	assert_int_equal(part.end_ns, SYNTHETIC_START_NS + to_ns);

	struct summary same = summarize(&stream->whole_path, 1, part.start_ns, part.end_ns);

	assert_memory_equal(part.totals, same.totals, sizeof(part.totals));
	assert_int_equal(part.lost, same.lost);
}

static void rotated_files_stand_alone_and_merge_into_the_whole(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct stream stream = start_stream(
			busy(seed), (struct sink_options){ .rotate_ns = 2 * NS_PER_S });

		play_until(&stream, UINT64_MAX);
		assert_int_equal(find_numbered(&stream), 4);
		for (uint64_t i = 0; i < 4; i++)
			assert_is_part(&stream, stream.numbered.gl_pathv[i], 2 * i * NS_PER_S,
				       i < 3 ? 2 * (i + 1) * NS_PER_S : END_NS);

		struct summary merged = summarize(stream.numbered.gl_pathv, 4, 0, 0);
		struct summary whole = summarize(&stream.whole_path, 1, 0, 0);

		assert_memory_equal(&merged, &whole, sizeof(whole));
		end_stream(&stream);
	}
}

static void a_rotated_file_appears_when_whole_and_none_is_empty(void **state)
{
	struct stream stream =
		start_stream(busy(1), (struct sink_options){ .rotate_ns = END_NS / 2 });

	(void)state;
	play_until(&stream, 3 * NS_PER_S);
	assert_int_equal(find_numbered(&stream), 0);
	play_until(&stream, 4 * NS_PER_S);
	assert_int_equal(find_numbered(&stream), 1);
	assert_is_part(&stream, sink_path(stream.sink), 0, 4 * NS_PER_S);
	play_until(&stream, UINT64_MAX);
	assert_int_equal(find_numbered(&stream), 2);
	assert_is_part(&stream, sink_path(stream.sink), 4 * NS_PER_S, END_NS);
	assert_int_not_equal(access(synthetic_path(stream.s), F_OK), 0);
	end_stream(&stream);
}

static void keep_deletes_only_its_own(void **state)
{
	struct synthetic *s = busy(1);
	static const char *const left[] = { ".000041", ".000043", ".000047", ".000048" };
	AUTO_FREE char *earlier = xasprintf("%s.000041", synthetic_path(s));

	(void)state;
	save_bytes(earlier, "an earlier run's", 16);

	struct stream stream =
		start_stream(s, (struct sink_options){ .rotate_ns = NS_PER_S, .keep = 2 });

	play_until(&stream, 2 * NS_PER_S);
	save_bytes(sink_path(stream.sink), "somebody put this here", 22);
	play_until(&stream, UINT64_MAX);
	assert_int_equal(find_numbered(&stream), ARRAY_SIZE(left));
	for (size_t i = 0; i < ARRAY_SIZE(left); i++)
		assert_string_equal(strrchr(stream.numbered.gl_pathv[i], '.'), left[i]);
	end_stream(&stream);
}

static void add_mapping(struct synthetic *s, int64_t at_ns, uint32_t pid, uint64_t start,
			const char *path)
{
	struct record record = { .type = RECORD_MAPPING };

	record.mapping = (struct record_mapping){
		pid,
		catalog_add_module(synthetic_catalog(s),
				   &(struct module){ synthetic_string(s, path), 0 }),
		SYNTHETIC_START_NS + at_ns,
		start,
		0x1000,
		0
	};
	synthetic_add(s, at_ns, &record);
}

static void a_later_file_repeats_what_is_live_and_no_more(void **state)
{
	struct synthetic *s = synthetic_create();
	thread_id stuck = synthetic_thread(s, 100, 100, "old name", -10);
	thread_id mortal = synthetic_thread(s, 101, 101, "mortal", 0);
	thread_id execer = synthetic_thread(s, 102, 102, "shell", 0);

	(void)state;
	synthetic_rename(s, stuck, "stuck");
	synthetic_block(s, stuck, 99 * NS_PER_S, "main;lock", REASON_FUTEX, "the lock");
	synthetic_lock_owner(s, stuck, execer);
	synthetic_run(s, mortal, 50, NULL);
	synthetic_exit(s, mortal);
	synthetic_run(s, execer, 50, NULL);
	synthetic_rename(s, execer, "program")->change = THREAD_EXECED;
	add_mapping(s, 0, 100, 0x1000, "/unloaded");
	add_mapping(s, 5, 100, 0x1000, "/live");
	add_mapping(s, 0, 101, 0x1000, "/exited");
	add_mapping(s, 0, 102, 0x9000, "/before exec");
	add_mapping(s, 60, 102, 0x1000, "/live");
	synthetic_add(s, 0,
		      &(struct record){ RECORD_EVENT, .event.name = synthetic_string(s, "e") });
	for (int i = 1; i <= 2; i++)
		synthetic_add(
			s, i,
			&(struct record){ RECORD_NOTE, .note.text = synthetic_string(s, "n") });
	synthetic_add(s, 7, &(struct record){ RECORD_DETAIL, .detail.threshold_ns = 8 });

	struct stream stream = start_stream(s, (struct sink_options){ .rotate_ns = 6 * NS_PER_S });
	struct catalog *catalog = synthetic_catalog(s);
	size_t counts[RECORD_TYPE_COUNT] = { 0 };

	play_until(&stream, UINT64_MAX);

	struct reading reading = read_recording(sink_path(stream.sink), catalog);

	for (const struct record *record = reading.records.items; record->type != RECORD_CHECKPOINT;
	     record++) {
		counts[record->type]++;
		if (record->type == RECORD_INFO)
			assert_int_equal(record->info.start_unix_ns,
					 SYNTHETIC_START_UNIX_NS + 6 * NS_PER_S);
		if (record->type == RECORD_MAPPING)
			assert_int_equal(catalog_module(catalog, record->mapping.module)->path,
					 synthetic_string(s, "/live"));
		if (record->type == RECORD_THREAD)
			assert_string_equal(catalog_string(catalog, record->thread.comm),
					    record->thread.thread == stuck ? "stuck" : "program");
		if (record->type == RECORD_PROGRESS && record->progress.thread == stuck) {
			assert_int_equal(record->progress.time_ns, SYNTHETIC_START_NS - 10);
			assert_int_equal(record->progress.cause.stack,
					 synthetic_stack(s, "main;lock"));
			assert_int_equal(record->progress.lock_owner, execer);
		}
	}
	assert_memory_equal(counts,
			    ((size_t[RECORD_TYPE_COUNT]){ [RECORD_INFO] = 1,
							  [RECORD_EVENT] = 1,
							  [RECORD_NOTE] = 1,
							  [RECORD_DETAIL] = 1,
							  [RECORD_THREAD] = 2,
							  [RECORD_PROGRESS] = 2,
							  [RECORD_MAPPING] = 2 }),
			    sizeof(counts));
	reading_deinit(&reading);
	end_stream(&stream);
}

static void flight_files_hold_the_last_window(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct stream stream = start_stream(
			busy(seed), (struct sink_options){ .flight_ns = 2 * NS_PER_S });

		play_until(&stream, NS_PER_S);
		assert_int_equal(sink_bytes_written(stream.sink), 0);
		assert_null(sink_snapshot(stream.sink, NULL));
		assert_is_part(&stream, sink_path(stream.sink), 0, NS_PER_S);
		play_until(&stream, 5 * NS_PER_S);
		assert_null(sink_snapshot(stream.sink, NULL));
		assert_is_part(&stream, sink_path(stream.sink), 3 * NS_PER_S, 5 * NS_PER_S);
		assert_int_not_equal(access(synthetic_path(stream.s), F_OK), 0);
		play_until(&stream, UINT64_MAX);
		assert_int_equal(find_numbered(&stream), 2);
		assert_is_part(&stream, synthetic_path(stream.s), 4 * NS_PER_S, END_NS);
		end_stream(&stream);
	}
}

static void a_flight_buffer_at_its_limit_keeps_the_latest_and_says_so(void **state)
{
	struct stream stream = start_stream(
		busy(1), (struct sink_options){ .flight_ns = 60 * NS_PER_S, .flight_bytes = 8000 });
	size_t notes = 0;

	(void)state;
	play_until(&stream, UINT64_MAX);

	struct reading reading = read_recording(synthetic_path(stream.s), stream.catalog);
	uint64_t from_ns = reading.records.items[0].info.start_ns - SYNTHETIC_START_NS;

	assert_in_range(sink_bytes_written(stream.sink), 2000, 8300);
	assert_in_range(from_ns, NS_PER_S, END_NS - NS_PER_S);
	assert_is_part(&stream, synthetic_path(stream.s), from_ns, END_NS);
	vec_for_each(record, &reading.records)
		notes += record->type == RECORD_NOTE &&
			 strstr(catalog_string(stream.catalog, record->note.text),
				"holds less than");
	assert_int_equal(notes, 1);
	reading_deinit(&reading);
	end_stream(&stream);
}

static void a_late_name_reaches_the_earlier_segments(void **state)
{
	struct synthetic *s = synthetic_create();
	struct catalog *catalog = synthetic_catalog(s), *read = catalog_create();
	struct frame frame = { .name = synthetic_string(s, "jit+0x1"), .unnamed = true };
	struct record named = { RECORD_FRAME_NAME,
				.frame_name = { catalog_add_frame(catalog, &frame),
						synthetic_string(s, "handler") } };
	record_vec records = { 0 };
	struct sink *sink;

	(void)state;
	synthetic_run(s, synthetic_thread(s, 1, 1, "a", 0), 10, "x")->stack =
		catalog_add_stack(catalog, 0, named.frame_name.frame);
	synthetic_add(s, 2500 * NS_PER_MS, &named);
	synthetic_play(s, 3 * NS_PER_S, collect_record, &records);
	synthetic_sink_options(s)->flight_ns = 9 * NS_PER_S;
	assert_null(sink_create(synthetic_sink_options(s), catalog, &sink));
	vec_for_each(record, &records) {
		if (record->type == RECORD_FRAME_NAME)
			catalog_name_frame(catalog, named.frame_name.frame, named.frame_name.name);
		assert_null(sink_put(sink, record));
	}

	struct reading reading = read_recording(synthetic_path(s), read);

	assert_int_equal(catalog_counts(read).frames, 2);
	assert_string_equal(catalog_string(read, catalog_frame(read, 1)->name), "handler");
	reading_deinit(&reading);
	vec_deinit(&records);
	sink_destroy(sink);
	catalog_destroy(read);
	synthetic_destroy(s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rotated_files_stand_alone_and_merge_into_the_whole),
		cmocka_unit_test(a_rotated_file_appears_when_whole_and_none_is_empty),
		cmocka_unit_test(keep_deletes_only_its_own),
		cmocka_unit_test(a_later_file_repeats_what_is_live_and_no_more),
		cmocka_unit_test(flight_files_hold_the_last_window),
		cmocka_unit_test(a_flight_buffer_at_its_limit_keeps_the_latest_and_says_so),
		cmocka_unit_test(a_late_name_reaches_the_earlier_segments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
