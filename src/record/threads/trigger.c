#include "record/threads/trigger.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "base/units.h"
#include "store/stack_traits.h"

enum {
	/* Libraries put different numbers of frames under the same loop. */
	DEPTH_TOLERANCE = 3,
	/* A place with less than this share of another's time is not where the thread rests. */
	SHARE_DIVISOR = 20,
	/* A loop that backs off doubles its sleep, so this many times the longest is no period. */
	PERIOD_FACTOR = 10,
};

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

static void wait_habits_add(struct wait_habits *habits, const struct habit_site *wait)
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

/* Whether the wait is not how a thread waits for work, if it does that at `rest`. */
static bool site_is_apart(const struct habit_site *wait, const struct habit_site *rest)
{
	bool sleeps = wait->reason == REASON_SLEEP;

	/* Work does not come from a child's exit: this is a shell or its like, between commands. */
	if (rest->reason == REASON_CHILD)
		return false;
	if (sleeps && rest->reason != REASON_SLEEP)
		return true;
	return rest->depth && wait->depth > rest->depth + (sleeps ? 0 : DEPTH_TOLERANCE);
}

/* The same for all of its habits, to which the wait has not been added. */
static bool wait_habits_exclude(const struct wait_habits *habits, const struct habit_site *wait)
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

static bool selects_thread(const struct trigger_options *options, const char *comm)
{
	vec_for_each(pattern, &options->comms)
		if (!strcmp(*pattern, comm) || !fnmatch(*pattern, comm, FNM_CASEFOLD))
			return true;
	return !options->comms.count;
}

void trigger_init(struct trigger *trigger, const struct trigger_options *options, bool on_spans)
{
	*trigger = (struct trigger){ .options = options, .on_spans = on_spans };
}

/* REASON_NONE is a span. */
static void fire(struct trigger *trigger, struct trigger_thread *thread,
		 const struct trigger_candidate *candidate, enum reason reason)
{
	AUTO_FREE char *comm = xstrndup(candidate->comm, 15);

	if (!selects_thread(trigger->options, comm))
		return;
	thread->last_fired_ns = candidate->start_ns;
	trigger->fired_until_ns = candidate->start_ns + candidate->duration_ns;
	if (!trigger->fired)
		trigger->fired =
			xasprintf("triggered: %s (thread %u) spent %s in one %s%s", comm,
				  candidate->tid, format_duration(candidate->duration_ns).text,
				  reason ? "wait: " : "span", reason ? reason_name(reason) : "");
}

static void decide(struct trigger *trigger, struct trigger_thread *thread, uint32_t tid,
		   const char *comm, bool fires)
{
	struct trigger_candidate wait = { .start_ns = thread->undecided.start_ns,
					  .duration_ns = thread->undecided.site.blocked_ns,
					  .tid = tid,
					  .comm = comm };

	if (wait.start_ns && fires)
		fire(trigger, thread, &wait, thread->undecided.site.reason);
	thread->undecided.start_ns = 0;
}

static bool is_long_and_new(const struct trigger *trigger, const struct trigger_thread *thread,
			    const struct trigger_candidate *candidate)
{
	return candidate->duration_ns >= trigger->options->after_ns &&
	       candidate->start_ns >= trigger->armed_ns &&
	       candidate->start_ns > thread->last_fired_ns;
}

/* Learns from the wait too. */
static bool is_held_up(struct trigger *trigger, struct trigger_thread *thread,
		       const struct catalog *catalog, const struct trigger_candidate *wait,
		       bool could_fire)
{
	struct stack_traits traits = stack_traits_of(catalog, wait->cause->stack);
	enum wait_need need = wait_need_of(catalog, &traits, wait->cause);
	bool may_be_idle = need == NEED_UNKNOWN && wait->cause->sleep_kind != SLEEP_IDLE;
	struct habit_site site = { .blocked_ns = wait->duration_ns,
				   .longest_ns = wait->duration_ns,
				   .count = 1,
				   .depth = traits.whole ? traits.user_depth : 0,
				   .reason = traits_purpose(&traits, wait->cause->reason) };

	if (need == NEED_LOCK_OR_IO || need == NEED_ANSWER || traits.paused)
		return true;

	/* A main thread that joins the others after its sleep was only letting them run. */
	bool joins = thread->leads_others && site.reason == REASON_FUTEX &&
		     thread->undecided.site.reason == REASON_SLEEP;

	if (wait->is_over || could_fire)
		decide(trigger, thread, wait->tid, wait->comm,
		       !joins && site_is_apart(&thread->undecided.site, &site));

	bool is_first = may_be_idle && !known_of(&thread->habits, &site).count;
	/* Whoever names a thread that only sleeps can mean nothing else. */
	bool is_meant = is_first && site.reason == REASON_SLEEP && trigger->options->comms.count &&
			wait->is_main && !thread->leads_others;
	bool held_up = is_meant || (may_be_idle && wait_habits_exclude(&thread->habits, &site));

	if (!wait->is_over)
		return held_up;
	if (could_fire && is_first && !held_up) {
		thread->undecided.site = site;
		thread->undecided.start_ns = wait->start_ns;
		thread->undecided.fires_if_last =
			site.reason == REASON_SLEEP && wait->timed_out && !wait->is_main;
	}
	wait_habits_add(&thread->habits, &site);
	return held_up;
}

void trigger_consider(struct trigger *trigger, struct trigger_thread *thread,
		      const struct catalog *catalog, const struct trigger_candidate *candidate)
{
	const struct trigger_options *options = trigger->options;
	const struct cause *cause = candidate->cause;

	if (!options->after_ns || trigger->on_spans != !cause)
		return;

	bool fires = is_long_and_new(trigger, thread, candidate);
	enum reason reason = REASON_NONE;

	if (cause) {
		reason = candidate->is_blocked ? cause->reason : cause->queue_reason;
		fires &= !(options->reasons | options->work) || options->reasons >> reason & 1;
		if (candidate->is_blocked && !(options->even_idle >> reason & 1))
			fires &= is_held_up(trigger, thread, catalog, candidate, fires);
	}
	if (fires)
		fire(trigger, thread, candidate, reason);
}

/* A request that is made may be a long poll, so it counts only if it was asked for. */
static bool selects_work(const struct trigger *trigger, enum trigger_work_kind kind)
{
	const struct trigger_options *options = trigger->options;

	if (options->reasons | options->work)
		return options->work >> kind & 1;
	return !trigger->on_spans && kind != TRIGGER_MADE_REQUEST;
}

void trigger_consider_work(struct trigger *trigger, const struct catalog *catalog,
			   const struct trigger_work *work, const char *comm)
{
	const struct trigger_options *options = trigger->options;
	struct formatted length = format_duration(work->duration_ns);

	/* One delay shows as a wait, a stall and many requests, and fires once. */
	if (!options->after_ns || work->duration_ns < options->after_ns ||
	    work->start_ns < MAX(trigger->armed_ns, trigger->fired_until_ns) ||
	    !selects_work(trigger, work->kind) || !selects_thread(options, comm))
		return;
	trigger->fired_until_ns = work->start_ns + work->duration_ns;
	if (trigger->fired)
		return;
	if (work->kind == TRIGGER_STALL)
		trigger->fired = xasprintf("triggered: the event loop of %s stalled for %s", comm,
					   length.text);
	else
		trigger->fired =
			xasprintf("triggered: a request %s %s took %s",
				  work->kind == TRIGGER_MADE_REQUEST ? "made to" : "served at",
				  catalog_object_text(catalog, work->endpoint), length.text);
}

/* A sleep that is not repeated is no timer, unless a main thread passes the time with it. */
void trigger_end_thread(struct trigger *trigger, struct trigger_thread *thread, uint32_t tid,
			const char *comm)
{
	decide(trigger, thread, tid, comm, thread->undecided.fires_if_last);
}
