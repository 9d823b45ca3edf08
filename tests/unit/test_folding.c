/* What the readers make of stacks with managed frames. */
#include "diagnosis_support.h"
#include "output/words/wording.h"

/* The first letter says what a frame is. */
static struct frame frame_of(struct synthetic *s, const char *text)
{
	static const struct frame kinds[128] = {
		['A'] = { .kind = FRAME_MANAGED,
			  .traits = { RUNTIME_V8, .layer = LAYER_APPLICATION } },
		['L'] = { .kind = FRAME_MANAGED, .traits = { RUNTIME_V8, .layer = LAYER_LIBRARY } },
		['S'] = { .kind = FRAME_MANAGED, .traits = { RUNTIME_V8, .layer = LAYER_RUNTIME } },
		['U'] = { .kind = FRAME_MANAGED,
			  .unnamed = true,
			  .traits = { .runtime = RUNTIME_V8 } },
		['i'] = { .traits = { RUNTIME_V8, LAYER_RUNTIME, .role = ROLE_INTERPRETER } },
		['g'] = { .traits = { RUNTIME_V8, LAYER_RUNTIME, PRIMITIVE_RUNTIME_LOCK,
				      ROLE_INTERPRETER } },
		['r'] = { .traits = { RUNTIME_V8, .layer = LAYER_RUNTIME } },
		['n'] = { .inlined = true, .traits = { RUNTIME_V8, .layer = LAYER_RUNTIME } },
		['j'] = { .kind = FRAME_JIT, .traits = { RUNTIME_JVM, .role = ROLE_INTERPRETER } },
		['c'] = { .traits = { RUNTIME_LIBC, .layer = LAYER_SYSTEM } },
		['x'] = { .kind = FRAME_USER },
		['p'] = { .kind = FRAME_USER },
	};
	struct frame frame = kinds[text[0] & 127];
	struct module installed = { .path = synthetic_string(s, "/usr/lib/libpq.so.5") };

	frame.name = synthetic_string(s, text + 2);
	frame.module = text[0] == 'p' ? catalog_add_module(synthetic_catalog(s), &installed) : 0;
	return frame;
}

static stack_id stack_of(struct synthetic *s, const char *frames)
{
	AUTO_FREE char *copy = xstrdup(frames);
	struct catalog *catalog = synthetic_catalog(s);
	stack_id stack = 0;

	for (char *rest = copy, *text; (text = strsep(&rest, " "));) {
		struct frame frame = frame_of(s, text);

		stack = catalog_add_stack(catalog, stack, catalog_add_frame(catalog, &frame));
	}
	return stack;
}

static void assert_stack(const struct timeline *timeline, stack_id stack, const char *expected)
{
	const struct catalog *catalog = timeline->recording.catalog;
	AUTO_FREE char *text = NULL;

	for (; stack; stack = catalog_stack(catalog, stack).caller) {
		AUTO_FREE char *inner = TAKE(text);

		text = xasprintf("%s%s%s", innermost_name(timeline, stack), inner ? " " : "",
				 inner ?: "");
	}
	assert_string_equal(text, expected);
}

static void assert_shown(const char *frames, bool interpreter_frames, const char *expected)
{
	struct synthetic *s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", 0);
	stack_id stack = stack_of(s, frames);

	/* So that the recording has a managed frame, whatever the stack. */
	synthetic_run(s, t, MS, "x")->stack = stack_of(s, "A:other");
	synthetic_run(s, t, MS, "x")->stack = stack;

	struct record_wait *wait = synthetic_wait(s, t, 10 * MS, 0, "x");

	wait->cause.stack = stack;
	wait->waker = (struct waker){ synthetic_task(s, t), stack, .kind = WAKER_THREAD };
	synthetic_wait(s, t, 100 * MS, 0, "x")->cause.stack = stack;

	TIMELINE timeline = scan_file(synthetic_finish(s, 50 * MS),
				      (struct filter){ .interpreter_frames = interpreter_frames });
	const struct lane *lane = timeline.lanes.items;

	assert_stack(&timeline, lane->samples.items[1].stack, expected);
	assert_stack(&timeline, lane->waits.items[0].waiter->cause.stack, expected);
	assert_stack(&timeline, lane->waits.items[0].waker->stack, expected);
	assert_stack(&timeline, lane->waits.items[1].waiter->cause.stack, expected);
	synthetic_destroy(s);
}

TEST(the_interpreter_is_folded_and_other_native_code_stays)
{
	assert_shown("c:start r:boot i:eval A:main r:call x:addon r:call i:eval A:back", false,
		     "start main addon back");
}

TEST(what_the_innermost_function_does_stays)
{
	assert_shown("i:eval A:main i:eval n:helper r:collect n:mark c:futex", false,
		     "main collect mark futex");
	assert_shown("i:eval A:main i:eval g:take_lock c:futex", false, "main take_lock futex");
}

TEST(a_stack_without_managed_frames_is_left_alone)
{
	assert_shown("c:start r:boot i:eval c:poll", false, "start boot eval poll");
}

TEST(the_switch_shows_every_frame)
{
	assert_shown("r:boot i:eval A:main i:eval", true, "boot eval main eval");
}

static void load_waits(struct scene *scene, const char *first, const char *second)
{
	thread_id t = scene_thread(scene, "t", 0);

	synthetic_wait(scene->s, t, 30 * MS, 0, "x")->cause.stack = stack_of(scene->s, first);
	synthetic_wait(scene->s, t, 10 * MS, 0, "x")->cause.stack = stack_of(scene->s, second);
	scene_load(scene, 40 * MS);
}

static const char *function_of_wait(const struct scene *scene, size_t index)
{
	return own_function(&scene->graph,
			    graph_lane(&scene->graph, 0)->waits.items[index].waiter->cause.stack);
}

TEST(the_function_of_a_wait_is_the_applications_or_else_the_frameworks)
{
	SCENE scene = scene_start();

	load_waits(&scene, "L:route A:handle i:eval A:load L:query S:read r:io c:read",
		   "S:main L:serve S:accept r:io c:accept4");
	assert_string_equal(function_of_wait(&scene, 0), "load");
	assert_string_equal(function_of_wait(&scene, 1), "serve");
}

TEST(an_installed_file_is_a_library_where_a_managed_program_calls_it)
{
	SCENE scene = scene_start();

	load_waits(&scene, "A:load p:PQexec p:pqReadData c:read",
		   "x:main p:PQexec p:pqReadData c:read");
	assert_string_equal(function_of_wait(&scene, 0), "load");
	assert_string_equal(function_of_wait(&scene, 1), "pqReadData");
}

TEST(unknown_managed_frames_are_counted)
{
	SCENE scene = scene_start();

	load_waits(&scene, "A:main A:load c:read", "A:main U:unknown c:read");
	assert_says(scene_report_text(&scene), "87.5% of managed frames; 10.0 ms on stacks with");
	assert_int_equal(scene.summary.stacks.managed_ns, 40 * MS);
	assert_int_equal(scene.summary.stacks.unknown_managed_ns, 10 * MS);
}

TEST(a_perf_maps_interpreter_is_not_a_name)
{
	SCENE scene = scene_start();

	load_waits(&scene, "j:Interpreter c:read", "j:Interpreter c:write");
	assert_says(scene_report_text(&scene), "50.0% of frames named");
	assert_does_not_say(scene.text, "managed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_interpreter_is_folded_and_other_native_code_stays),
		cmocka_unit_test(what_the_innermost_function_does_stays),
		cmocka_unit_test(a_stack_without_managed_frames_is_left_alone),
		cmocka_unit_test(the_switch_shows_every_frame),
		cmocka_unit_test(the_function_of_a_wait_is_the_applications_or_else_the_frameworks),
		cmocka_unit_test(an_installed_file_is_a_library_where_a_managed_program_calls_it),
		cmocka_unit_test(unknown_managed_frames_are_counted),
		cmocka_unit_test(a_perf_maps_interpreter_is_not_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
