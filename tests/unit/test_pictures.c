/* What the pictures hold is tested in a browser. These run their writers under the sanitizers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "output/flame/svg.h"
#include "output/html/html.h"
#include "output/html/html_pack.h"
#include "synthetic.h"

enum {
	ROUNDS = 200
};

/* Each request has a pause and a sample of goroutines at its time. */
static void add_requests_and_bands(struct synthetic *s, thread_id thread)
{
	for (uint64_t at_ns = 0; at_ns < ROUNDS * NS_PER_MS; at_ns += NS_PER_MS) {
		uint64_t start_ns = SYNTHETIC_START_NS + at_ns, ns = NS_PER_MS + at_ns / 100;
		const struct record records[] = {
			{ .type = RECORD_REQUEST,
			  .request = { .group = { .endpoint = synthetic_object(s, "unix <b>"),
						  .pid = 1 },
				       .first_thread = thread,
				       .last_thread = thread,
				       .weight = 1,
				       .start_ns = start_ns,
				       .duration_ns = ns } },
			{ .type = RECORD_PAUSE,
			  .pause = { .start_ns = start_ns,
				     .duration_ns = NS_PER_US,
				     .pid = 1,
				     .thread = thread } },
			{ .type = RECORD_TASK_WAITS,
			  .task_waits = { .pid = 1,
					  .start_ns = start_ns,
					  .duration_ns = NS_PER_MS,
					  .weight_ns = NS_PER_MS,
					  .task_kind = TASK_GOROUTINE } },
		};

		for (size_t i = 0; i < ARRAY_SIZE(records); i++)
			synthetic_add(s, (int64_t)(at_ns + ns), &records[i]);
	}
}

/* Two threads that take turns, one of them with a name that is markup. */
static struct synthetic *take_turns(struct input *input)
{
	struct synthetic *s = synthetic_create();
	thread_id threads[] = { synthetic_thread(s, 1, 1, "<b>\xff", 0),
				synthetic_thread(s, 1, 2, "peer", 0) };

	for (unsigned turn = 0; turn < 2 * ROUNDS; turn++) {
		thread_id runner = threads[turn % 2], waiter = threads[!(turn % 2)];
		uint64_t ns = NS_PER_MS + turn;

		synthetic_run(s, runner, ns, "main;日本語の関数名");
		synthetic_block(s, waiter, ns, "main;read", REASON_PIPE, "pipe:[1]")->waker =
			(struct waker){ .task = synthetic_task(s, runner), .kind = WAKER_THREAD };
	}
	add_requests_and_bands(s, threads[0]);
	vec_push(&input->paths, synthetic_finish(s, NS_PER_S / 2));
	return s;
}

static char *page_of(size_t most_waits)
{
	struct input input = { 0 };
	struct synthetic *s = take_turns(&input);
	struct timeline timeline = { 0 };
	struct html_options options = { .most_waits = most_waits };
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_null(html_load(&timeline, &input, &options));
	assert_null(html_write(out, &timeline, &input, &options));
	fclose(out);
	timeline_deinit(&timeline);
	vec_deinit(&input.paths);
	synthetic_destroy(s);
	return text;
}

static void test_a_page_is_thinned_only_past_its_limit(void **state)
{
	AUTO_FREE char *whole = page_of(HTML_DEFAULT_MOST_WAITS);
	AUTO_FREE char *just_over = page_of(2 * ROUNDS - 1);
	AUTO_FREE char *far_over = page_of(1);

	(void)state;
	assert_null(strstr(whole, "id=\"thinned\""));
	assert_non_null(strstr(whole, "</html>"));
	assert_non_null(strstr(just_over, "The shortest 1 of 400 waits"));
	assert_non_null(strstr(far_over, "The shortest 399 of 400 waits"));
	assert_null(strstr(whole, "are not drawn"));
	assert_non_null(strstr(far_over, "100 of the faster requests"));
	assert_non_null(strstr(far_over, "100 of the shortest stalls and pauses"));
}

static void test_an_svg_escapes_names_and_cuts_them_between_letters(void **state)
{
	struct input input = { 0 };
	struct synthetic *s = take_turns(&input);
	struct recording recording = { 0 };
	struct profile profile = { 0 };
	struct labels labels = { .recording = &recording };
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	(void)state;
	assert_null(profile_load(&profile, &recording, &input, &(struct profile_options){ 0 }));
	/* So wide that each of the threads' own frames has room for 11 columns. */
	profile_add(&profile,
		    &(struct profile_key){ .stack = profile.entries.items[0].key.stack,
					   .state = STATE_RUNNABLE },
		    3 * NS_PER_S);
	svg_write(out, &profile, &labels, &(struct svg_options){ .filter = &input.filter });
	fclose(out);
	assert_non_null(strstr(text, "<title>&lt;b&gt;\\xff (500 ms"));
	assert_non_null(strstr(text, ">日本語の関…</text>"));
	labels_deinit(&labels);
	profile_deinit(&profile);
	recording_deinit(&recording);
	vec_deinit(&input.paths);
	synthetic_destroy(s);
}

static void test_numbers_take_seven_bits_a_byte(void **state)
{
	static const uint8_t wanted[] = { 0,    0x7f, 0x80, 1,    0xff, 0xff, 0xff,
					  0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1 };
	html_pack pack = { 0 };

	(void)state;
	pack_numbers(&pack, 0, 127, 128, UINT64_MAX);
	assert_int_equal(pack.count, sizeof(wanted));
	assert_memory_equal(pack.items, wanted, sizeof(wanted));
	vec_deinit(&pack);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_page_is_thinned_only_past_its_limit),
		cmocka_unit_test(test_an_svg_escapes_names_and_cuts_them_between_letters),
		cmocka_unit_test(test_numbers_take_seven_bits_a_byte),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
