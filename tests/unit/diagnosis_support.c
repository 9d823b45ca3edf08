#include "diagnosis_support.h"

#include <ctype.h>

struct scene scene_start(void)
{
	return (struct scene){ .s = synthetic_create() };
}

void scene_deinit(struct scene *scene)
{
	free(scene->text);
	critical_path_deinit(&scene->answer.path);
	findings_deinit(&scene->findings);
	summary_deinit(&scene->summary);
	idle_rule_destroy(scene->idle);
	wait_graph_deinit(&scene->graph);
	timeline_deinit(&scene->timeline);
	vec_deinit(&scene->input.paths);
	vec_deinit(&scene->input.filter.tids);
	synthetic_destroy(scene->s);
}

thread_id scene_thread(struct scene *scene, const char *comm, int64_t at_ns)
{
	return synthetic_thread(scene->s, 100, 100 + ++scene->thread_count, comm, at_ns);
}

struct record_wait *scene_wait(struct scene *scene, thread_id thread, uint64_t ns,
			       const char *stack, enum reason reason, const char *object,
			       thread_id waker)
{
	struct record_wait *wait = synthetic_block(scene->s, thread, ns, stack, reason, object);

	wait->cause.sleep_kind = SLEEP_INTERRUPTIBLE;
	wait->waker = (struct waker){ .kind = WAKER_TIMER };
	if (waker)
		wait->waker =
			(struct waker){ .kind = WAKER_THREAD,
					.task = synthetic_task(scene->s, waker),
					.stack = synthetic_stack(scene->s, "start;hand_over") };
	return wait;
}

void scene_sleep(struct scene *scene, thread_id thread, uint64_t ns, const char *stack)
{
	scene_wait(scene, thread, ns, stack, REASON_SLEEP, NULL, 0);
}

struct record_wait *scene_stuck(struct scene *scene, thread_id thread, const char *stack,
				const char *object, thread_id owner)
{
	struct record_wait *wait =
		scene_wait(scene, thread, 3600 * NS_PER_S, stack, REASON_FUTEX, object, 0);

	if (owner)
		synthetic_lock_owner(scene->s, thread, owner);
	return wait;
}

void scene_chain(struct scene *scene, unsigned rounds)
{
	thread_id request = scene_thread(scene, "request", 0);
	thread_id holder = scene_thread(scene, "holder", 0);
	thread_id backend = synthetic_thread(scene->s, 200, 200, "backend", 0);

	for (int i = 0; i < 10; i++)
		scene_stuck(scene, scene_thread(scene, "idle", 0), ON_CONDITION("park"), "work", 0);
	for (unsigned i = 0; i < rounds; i++) {
		scene_sleep(scene, backend, 96 * MS, ASLEEP("slow_backend"));
		synthetic_run(scene->s, backend, 4 * MS, "start;slow_backend");
		scene_wait(scene, holder, 97 * MS, "start;refresh;__read", REASON_PIPE, "pipe:[7]",
			   backend);
		synthetic_run(scene->s, holder, 3 * MS, "start;refresh");
		scene_wait(scene, request, 98 * MS, ON_MUTEX("read_cache"), REASON_FUTEX,
			   "cache_lock", holder);
		synthetic_run(scene->s, request, 2 * MS, "start;read_cache");
	}
}

void scene_brisk_idler(struct scene *scene, unsigned rounds)
{
	thread_id loop = scene_thread(scene, "loop", 0);

	for (unsigned i = 0; i < rounds; i++)
		synthetic_short_wait(scene->s, loop, 500 * US, 0, "start;poll")->cause.reason =
			REASON_POLL;
}

void scene_load(struct scene *scene, uint64_t end_ns)
{
	vec_push(&scene->input.paths, synthetic_finish(scene->s, end_ns));
	assert_null(wait_graph_load(&scene->graph, &scene->timeline, &scene->input));
	scene->idle = idle_rule_create(&scene->graph);
	summary_init(&scene->summary, &scene->graph, scene->idle, &scene->input.filter);
	findings_of_summary(&scene->findings, &scene->summary, &scene->input);
}

bool scene_stack_has(const struct scene *scene, stack_id stack, const char *function)
{
	for (; stack; stack = catalog_stack(scene->timeline.recording.catalog, stack).caller)
		if (!strcmp(innermost_name(&scene->timeline, stack), function))
			return true;
	return false;
}

const struct wait_group *scene_waits_in(const struct scene *scene, const char *function)
{
	vec_for_each(group, &scene->summary.waits.waits)
		if (scene_stack_has(scene, group->stack, function))
			return group;
	fail_msg("no wait in %s", function);
	abort();
}

void scene_ask(struct scene *scene, const char *span_name)
{
	struct answer *answer = &scene->answer;

	answer->graph = &scene->graph;
	answer->input = &scene->input;
	assert_null(question_choose(&answer->question, &scene->graph, scene->idle,
				    &scene->input.filter, span_name));

	struct interval interval = answer->question.interval;

	critical_path_find(&answer->path, &scene->graph, answer->question.thread, interval.from_ns,
			   interval.to_ns);
	vec_for_each(segment, &answer->path.segments) {
		assert_int_equal(segment->start_ns, interval.from_ns);
		assert_int_equal(totals_sum(&segment->spent), segment->duration_ns);
		assert_true(segment->duration_ns > 0);
		interval.from_ns += segment->duration_ns;
	}
	assert_int_equal(interval.from_ns, interval.to_ns);
}

uint64_t scene_path_ns(const struct scene *scene, enum path_state state, const char *function)
{
	uint64_t ns = 0;

	vec_for_each(segment, &scene->answer.path.segments)
		if (segment->state == state && scene_stack_has(scene, segment->stack, function))
			ns += segment->duration_ns;
	return ns;
}

static FILE *start_text(struct scene *scene)
{
	static size_t size;

	free(TAKE(scene->text));
	return open_memstream(&scene->text, &size);
}

static const char *finish_text(struct scene *scene, FILE *out)
{
	assert_int_equal(fclose(out), 0);
	if (getenv("SHOW_TEXT"))
		puts(scene->text);

	char *end = scene->text;

	for (const char *c = scene->text; *c; c++)
		if (!isspace((unsigned char)*c) || !isspace((unsigned char)c[1]))
			*end++ = (char)(*c == '\n' ? ' ' : *c);
	*end = '\0';
	return scene->text;
}

static const char *report_text(struct scene *scene, bool all)
{
	FILE *out = start_text(scene);

	report_print_text(out, &scene->summary, &scene->findings,
			  &(struct view_options){ .all = all });
	return finish_text(scene, out);
}

const char *scene_report_text(struct scene *scene)
{
	return report_text(scene, true);
}

const char *scene_screen_text(struct scene *scene)
{
	return report_text(scene, false);
}

const char *scene_report_json(struct scene *scene)
{
	FILE *out = start_text(scene);

	report_print_json(out, &scene->summary, &scene->findings);
	return finish_text(scene, out);
}

const char *scene_why_text(struct scene *scene)
{
	FILE *out = start_text(scene);

	why_print_text(out, &scene->answer, &(struct view_options){ 0 });
	return finish_text(scene, out);
}

void assert_text(const char *text, const char *part, bool present, const char *file, int line)
{
	if ((strstr(text, part) != NULL) == present)
		return;
	fprintf(stderr, "\"%s\" is %s:\n%s\n", part, present ? "not in" : "in", text);
	_fail(file, line);
}

struct record_request_event *scene_request(struct scene *scene, thread_id thread,
					   enum request_role role, int64_t start_ns,
					   uint64_t queue_ns)
{
	int64_t now_ns = synthetic_now(scene->s, thread);
	uint64_t ns = now_ns - start_ns;
	struct request_group group = {
		synthetic_object(scene->s, role == REQUEST_SERVED ? SERVER : DATABASE), 100, role
	};

	struct record *event = synthetic_add(
		scene->s, now_ns,
		&(struct record){ RECORD_REQUEST,
				  .request = { .group = group,
					       .first_thread = thread,
					       .last_thread = thread,
					       .weight = 1,
					       .start_ns = SYNTHETIC_START_NS + start_ns,
					       .duration_ns = ns,
					       .queue_ns = queue_ns,
					       .first_answer_ns = ns } });
	synthetic_add(scene->s, now_ns,
		      &(struct record){ RECORD_REQUEST_COUNTS,
					.request_counts = { group,
							    { .answered = 1,
							      .total_ns = ns,
							      .max_ns = ns,
							      .queue_ns = queue_ns } } });
	synthetic_add(scene->s, now_ns,
		      &(struct record){ RECORD_LATENCIES,
					.latencies = { group, latency_bucket(ns), { 1 } } });
	return &event->request;
}

void scene_poll(struct scene *scene, thread_id thread, uint64_t ns)
{
	scene_wait(scene, thread, ns, IN_POLL, REASON_POLL, NULL, 0)->waker.kind = WAKER_SOFTIRQ;
}

const struct finding *only_finding(const struct scene *scene, const char *kind)
{
	assert_int_equal(scene->findings.list.count, 1);
	assert_string_equal(scene->findings.list.items->kind, kind);
	return scene->findings.list.items;
}
