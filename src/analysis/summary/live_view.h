/* One interval of a running recording, summed by thread: what `offcpu top` shows.
 * Its ids are those of its own catalog, so it outlasts whatever the recorder forgets. */
#pragma once

#include "analysis/scan/endpoint.h"
#include "analysis/scan/keyed.h"

struct live_waker {
	struct waker waker; /* task.thread is 0 */
	uint64_t ns, count;
};

/* A thread's time in one state, for one reason and object, on one stack. */
struct live_place {
	stack_id stack; /* frames have only a name and a kind */
	object_id object;
	uint8_t state, reason;
	uint64_t ns;
	uint32_t lock_owner_tid;
	string_id lock_owner_comm;
	VEC(struct live_waker) wakers; /* the most time first */
};

struct live_thread {
	uint32_t pid, tid;
	string_id comm;
	struct totals totals;
	uint64_t switches;
	VEC(struct live_place) places; /* the most time first */
	/* The reason and object with the most time, whatever the stack; ns is 0 without a wait. */
	struct live_place top_wait;
	/* At the end of the interval. */
	bool alive;
	uint8_t state;
	uint64_t waiting_ns;
	bool waiting_longer; /* the wait was under way when the recording began */
};

enum live_order {
	LIVE_BY_DEMAND, /* on-CPU and runnable */
	LIVE_BY_ON_CPU,
	LIVE_BY_RUNNABLE,
	LIVE_BY_BLOCKED,
	LIVE_BY_SWITCHES,
	LIVE_BY_NAME,
	LIVE_BY_TID,
	LIVE_ORDER_COUNT
};

struct live_view {
	struct catalog *catalog;
	string_id target;
	uint64_t duration_ns, end_unix_ns;
	uint64_t lost; /* since the recording began */
	VEC(string_id) notes;
	VEC(struct live_thread) threads;
	VEC(struct endpoint_totals) endpoints; /* served before made, then the most time first */
	struct stall_totals stalls;
	struct key_index endpoint_numbers;
	struct map thread_numbers, place_numbers, waker_numbers; /* indexes plus 1, while summing */
};

struct live_view *live_view_create(void);
void live_view_destroy(struct live_view *view);

/* These add what is missing. The pointers last until the next such call. */
struct live_thread *live_view_thread(struct live_view *view, uint32_t pid, uint32_t tid);
struct live_place *live_view_place(struct live_view *view, struct live_thread *thread,
				   const struct live_place *key);
struct live_waker *live_view_waker(struct live_view *view, const struct live_thread *thread,
				   struct live_place *place, const struct waker *waker);
/* `endpoint` is in the view's catalog. */
void live_view_add_requests(struct live_view *view, object_id endpoint,
			    const struct endpoint_totals *more);
/* Ends the summing: drops threads without time, ranks places and wakers, and finds top waits. */
void live_view_finish(struct live_view *view);

struct live_selection {
	enum live_order order;
	bool reversed;
	/* Found, ignoring case, in a thread's name or its top wait's reason or object; or its id.
	 */
	const char *text;
};

typedef VEC(const struct live_thread *) live_rows;

/* Replaces the rows. */
void live_view_select(const struct live_view *view, const struct live_selection *selection,
		      live_rows *rows);

const char *live_order_name(enum live_order order);
/* The reason's name, or the state's without one. */
const char *live_place_label(const struct live_place *place);
