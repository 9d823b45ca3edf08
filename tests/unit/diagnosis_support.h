/* What the tests of the diagnosis share: a synthetic recording, and all that is made of it. */
#pragma once

#include "output/text/report.h"
#include "output/text/why.h"
#include "output/words/findings.h"
#include "scan_support.h"

#define SCENE CLEANUP(scene_deinit) struct scene
#define ON_MUTEX(function) "start;" function ";pthread_mutex_lock;futex_wait_[k]"
#define ON_CONDITION(function) "start;" function ";pthread_cond_wait;futex_wait_[k]"
#define ASLEEP(function) "start;" function ";__nanosleep;do_nanosleep_[k]"
#define KILLING "kill;complete_signal_[k];try_to_wake_up_[k]"
#define IN_POLL "start;loop;epoll_wait;ep_poll_[k]"
#define SERVER "tcp 127.0.0.1:80"
#define DATABASE "tcp 10.0.0.2:5432"
#define TO_DATABASE "tcp 10.0.0.1:51234->10.0.0.2:5432"

struct scene {
	struct synthetic *s;
	uint32_t thread_count;
	struct input input; /* set its filter before scene_load() */
	struct timeline timeline;
	struct wait_graph graph;
	struct idle_rule *idle;
	struct summary summary;
	struct findings findings;
	struct answer answer;
	char *text;
};

struct scene scene_start(void);
void scene_deinit(struct scene *scene);

/* In process 100, with tids from 101 on. */
thread_id scene_thread(struct scene *scene, const char *comm, int64_t at_ns);
/* Timeline waits. A waker of 0 is a timer. */
struct record_wait *scene_wait(struct scene *scene, thread_id thread, uint64_t ns,
			       const char *stack, enum reason reason, const char *object,
			       thread_id waker);
void scene_sleep(struct scene *scene, thread_id thread, uint64_t ns, const char *stack);
/* Never ends; `owner` may be 0. */
struct record_wait *scene_stuck(struct scene *scene, thread_id thread, const char *stack,
				const char *object, thread_id owner);
/* request -> cache_lock -> holder -> pipe -> backend asleep, in rounds of 100 ms, beside ten
 * parked threads. */
void scene_chain(struct scene *scene, unsigned rounds);
/* A thread that polls with timeouts under the threshold. */
void scene_brisk_idler(struct scene *scene, unsigned rounds);

/* From start_ns until the thread's now, on the timeline and in the counts. */
struct record_request_event *scene_request(struct scene *scene, thread_id thread,
					   enum request_role role, int64_t start_ns,
					   uint64_t queue_ns);
void scene_poll(struct scene *scene, thread_id thread, uint64_t ns);

void scene_load(struct scene *scene, uint64_t end_ns);

const struct finding *only_finding(const struct scene *scene, const char *kind);
/* The first group of waits whose stack has that function; fails if there is none. */
const struct wait_group *scene_waits_in(const struct scene *scene, const char *function);
#define assert_idle(function) assert_true(scene_waits_in(&scene, function)->idle)
#define assert_not_idle(function) assert_false(scene_waits_in(&scene, function)->idle)
bool scene_stack_has(const struct scene *scene, stack_id stack, const char *function);

/* Fills scene.answer, and checks that the path covers the interval without gap or overlap. */
void scene_ask(struct scene *scene, const char *span_name);
uint64_t scene_path_ns(const struct scene *scene, enum path_state state, const char *function);

/* These last until the next call. Each run of white space is one space. */
const char *scene_report_text(struct scene *scene); /* with --all */
const char *scene_screen_text(struct scene *scene);
const char *scene_report_json(struct scene *scene);
const char *scene_why_text(struct scene *scene);

#define assert_says(text, part) assert_text(text, part, true, __FILE__, __LINE__)
#define assert_does_not_say(text, part) assert_text(text, part, false, __FILE__, __LINE__)
void assert_text(const char *text, const char *part, bool present, const char *file, int line);
