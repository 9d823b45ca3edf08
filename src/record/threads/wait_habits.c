#include "record/threads/wait_habits.h"

#include <sys/param.h>

#include "base/text.h"

enum {
	/* Libraries put different numbers of frames under the same loop. */
	DEPTH_TOLERANCE = 3,
	/* A function further out than this says nothing about what the wait is for. */
	PRIMITIVE_REACH = 6,
	/* A place with less than this share of another's time is not where the thread rests. */
	SHARE_DIVISOR = 20,
	/* A loop that backs off doubles its sleep, so this many times the longest is no period. */
	PERIOD_FACTOR = 10,
};

struct stack_signs {
	uint16_t depth;
	uint8_t primitive, role; /* the innermost of each */
	bool is_cut, sends, sleeps;
};

static void read_user_frame(struct stack_signs *signs, const struct frame *frame)
{
	struct frame_traits traits = frame->traits;

	/* A runtime's lock is made of other primitives. */
	if ((!signs->primitive && signs->depth <= PRIMITIVE_REACH) ||
	    (signs->primitive && traits.primitive == PRIMITIVE_RUNTIME_LOCK))
		signs->primitive = traits.primitive;
	signs->sleeps |= traits.role == ROLE_SLEEP;
	if (traits.role == ROLE_PAUSE ||
	    (!signs->role && (traits.role == ROLE_SERVICE || traits.role == ROLE_JOB)))
		signs->role = traits.role;
	signs->depth += !frame->inlined;
}

static struct stack_signs signs_of(const struct catalog *catalog, stack_id id)
{
	struct stack_signs signs = { 0 };

	for (; id; id = catalog_stack(catalog, id).caller) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, id).frame);

		if (frame->kind == FRAME_MARKER)
			signs.is_cut = true;
		else if (frame->kind == FRAME_KERNEL)
			signs.sends |= CONTAINS_ANY(catalog_string(catalog, frame->name), "sendmsg",
						    "pipe_write", "sys_connect");
		else
			read_user_frame(&signs, frame);
	}
	return signs;
}

static bool awaits_answer(const struct catalog *catalog, const struct cause *cause)
{
	const struct object *object = catalog_object(catalog, cause->object);

	/* A local connection, as to a message bus, is as often there to be listened to. */
	return object->protocol == PROTOCOL_TCP && object->origin == ORIGIN_CONNECT;
}

static bool holds_up(const struct catalog *catalog, const struct cause *cause,
		     const struct stack_signs *signs)
{
	switch (cause->reason) {
	case REASON_KERNEL_LOCK:
	case REASON_FILE_LOCK:
	case REASON_DISK_READ:
	case REASON_DISK_WRITE:
	case REASON_DISK_SYNC:
	case REASON_PAGE_FAULT:
	case REASON_STOPPED:
		return true;
	case REASON_SOCKET:
	case REASON_PIPE:
		return signs->sends || awaits_answer(catalog, cause);
	case REASON_POLL:
		return signs->primitive == PRIMITIVE_OWN_LOCK || awaits_answer(catalog, cause);
	case REASON_SLEEP:
	case REASON_EVENT:
	case REASON_SIGNAL:
	case REASON_SEMAPHORE:
		return signs->primitive == PRIMITIVE_OWN_LOCK;
	case REASON_FUTEX:
		return signs->role == ROLE_PAUSE || signs->primitive == PRIMITIVE_MUTEX ||
		       signs->primitive == PRIMITIVE_RUNTIME_LOCK;
	default:
		return cause->sleep_kind == SLEEP_UNINTERRUPTIBLE;
	}
}

enum wait_kind wait_kind_of(const struct catalog *catalog, const struct cause *cause,
			    uint64_t blocked_ns, struct habit_site *site)
{
	struct stack_signs signs = signs_of(catalog, cause->stack);

	*site = (struct habit_site){ .blocked_ns = blocked_ns,
				     .longest_ns = blocked_ns,
				     .count = 1,
				     .depth = signs.is_cut ? 0 : signs.depth,
				     .reason = signs.sleeps ? REASON_SLEEP : cause->reason };
	if (cause->reason == REASON_KERNEL_IDLE || cause->reason == REASON_ACCEPT ||
	    cause->reason == REASON_TERMINAL)
		return WAIT_RESTS;
	if (holds_up(catalog, cause, &signs))
		return WAIT_HOLDS_UP;
	if (signs.role == ROLE_SERVICE || cause->sleep_kind == SLEEP_IDLE)
		return WAIT_RESTS;
	return WAIT_MAY_BE_IDLE;
}

static bool is_same_site(const struct habit_site *a, const struct habit_site *b)
{
	return a->reason == b->reason && a->depth == b->depth;
}

static struct habit_site known_of(const struct wait_habits *habits, const struct habit_site *wait)
{
	for (int i = 0; i < HABIT_SITES; i++)
		if (is_same_site(&habits->sites[i], wait))
			return habits->sites[i];
	return (struct habit_site){ 0 };
}

void wait_habits_add(struct wait_habits *habits, const struct habit_site *wait)
{
	struct habit_site *least = habits->sites;

	for (struct habit_site *site = least; site < habits->sites + HABIT_SITES; site++) {
		if (is_same_site(site, wait)) {
			site->blocked_ns += wait->blocked_ns;
			site->longest_ns = MAX(site->longest_ns, wait->longest_ns);
			site->count += site->count < UINT32_MAX;
			return;
		}
		if (site->blocked_ns < least->blocked_ns)
			least = site;
	}
	*least = *wait;
}

bool wait_habits_include(const struct wait_habits *habits, const struct habit_site *wait)
{
	return known_of(habits, wait).count;
}

bool site_is_apart(const struct habit_site *wait, const struct habit_site *rest)
{
	bool sleeps = wait->reason == REASON_SLEEP;

	/* Work does not come from a child's exit: this is a shell or its like, between commands. */
	if (rest->reason == REASON_CHILD)
		return false;
	if (sleeps && rest->reason != REASON_SLEEP)
		return true;
	return rest->depth && wait->depth > rest->depth + (sleeps ? 0 : DEPTH_TOLERANCE);
}

bool wait_habits_exclude(const struct wait_habits *habits, const struct habit_site *wait)
{
	struct habit_site here = known_of(habits, wait);

	if (wait->reason == REASON_SLEEP && here.count > 1 &&
	    wait->blocked_ns > PERIOD_FACTOR * here.longest_ns)
		return true;
	for (const struct habit_site *rest = habits->sites; rest < habits->sites + HABIT_SITES;
	     rest++) {
		/* One wait while starting up says nothing about the thread's loop. */
		if (rest->count > 1 && site_is_apart(wait, rest) &&
		    rest->blocked_ns >= (here.blocked_ns + wait->blocked_ns) / SHARE_DIVISOR)
			return true;
	}
	return false;
}
