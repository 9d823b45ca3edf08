#include "analysis/findings/wording.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum {
	CHAIN_LINKS_MAX = 6,
};

void text_append(char **text, const char *format, ...)
{
	AUTO_FREE char *start = *text;
	char *rest;
	va_list arguments;

	va_start(arguments, format);
	int length = vasprintf(&rest, format, arguments);
	va_end(arguments);
	*text = xasprintf("%s%s", start ?: "", length < 0 ? "" : rest);
	if (length >= 0)
		free(rest);
}

struct formatted format_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;
	struct formatted out;

	snprintf(out.text, sizeof(out.text), "%.*f%%",
		 (percent > 0 && percent < 9.95) || (percent > 99 && percent < 99.95), percent);
	return out;
}

char *word_thread(const struct recording *recording, thread_index index, string_id comm)
{
	const struct thread *thread = &recording->threads.items[index];
	string_id host = recording_host_of(recording, index);

	if (thread->task_kind != TASK_THREAD)
		return xasprintf("%s (%s %ju)", catalog_string(recording->catalog, thread->comm),
				 task_kind_name(thread->task_kind), (uintmax_t)thread->task_number);
	/* A process goes by its script or title, and its other threads by their own names. */
	if (thread->pid == thread->tid && thread->label && (!comm || comm == thread->comm))
		comm = thread->label;
	return xasprintf("%s (tid %u%s%s)",
			 comm || thread->comm
				 ? catalog_string(recording->catalog, comm ?: thread->comm)
				 : "[unnamed]",
			 thread->tid, host ? " on " : "", catalog_string(recording->catalog, host));
}

char *word_task(const struct recording *recording, const struct task *task)
{
	const char *comm = catalog_string(recording->catalog, task->label ?: task->comm);

	if (task->thread)
		return word_thread(recording, task->thread - 1, task->comm);
	if (!task->tid)
		return xasprintf("%s (in another PID namespace, not recorded)", comm);
	return xasprintf("%s (tid %u, not recorded)", comm, task->tid);
}

char *word_object(const struct catalog *catalog, object_id id)
{
	const struct object *object = catalog_object(catalog, id);

	if (object->kind == OBJECT_FUTEX)
		return object->name ? xstrdup(catalog_string(catalog, object->name)) : NULL;
	return id ? xstrdup(catalog_object_text(catalog, id)) : NULL;
}

char *word_upstream(const struct catalog *catalog, object_id id)
{
	struct object listener = *catalog_object(catalog, id);

	if (!listener.remote.port)
		return xstrdup(catalog_object_text(catalog, id));
	listener.local = listener.remote;
	listener.remote = (struct endpoint){ 0 };
	listener.origin = ORIGIN_LISTEN;
	/* A JVM reaches IPv4 addresses through IPv6 sockets. */
	if (listener.is_ipv6 &&
	    !memcmp(listener.local.address, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12)) {
		memmove(listener.local.address, listener.local.address + 12, 4);
		listener.is_ipv6 = false;
	}
	return object_text(&listener, "");
}

struct phrase {
	const char *verb;
	const char *with_object, *without_object;
};

static struct phrase futex_phrase(enum primitive primitive)
{
	switch (primitive) {
	case PRIMITIVE_CONDITION:
		return (struct phrase){ "waited", " on condition ", " on a condition" };
	case PRIMITIVE_SEMAPHORE:
		return (struct phrase){ "waited", " for semaphore ", " for a semaphore" };
	case PRIMITIVE_BARRIER:
		return (struct phrase){ "waited", " at barrier ", " at a barrier" };
	case PRIMITIVE_JOIN:
		return (struct phrase){ "waited", NULL, " for a thread to end" };
	default:
		return (struct phrase){ "waited", " on futex ", " on a futex" };
	}
}

static struct phrase phrase_of(const struct wait_graph *graph, const struct cause *cause)
{
	static const struct phrase phrases[REASON_COUNT] = {
		[REASON_KERNEL_LOCK] = { "waited", " for a kernel lock on ", " for a kernel lock" },
		[REASON_SLEEP] = { "slept", NULL, "" },
		[REASON_POLL] = { "waited", " polling ", " for events" },
		[REASON_PIPE] = { "waited", " to read ", " to read a pipe" },
		[REASON_SOCKET] = { "waited", " to read ", " to read a socket" },
		[REASON_DISK_READ] = { "waited", " to read ", " for a disk read" },
		[REASON_DISK_WRITE] = { "waited", " to write ", " for a disk write" },
		[REASON_DISK_SYNC] = { "waited", " to sync ", " for a disk sync" },
		[REASON_PAGE_FAULT] = { "waited", " for a page of ", " for a page fault" },
		[REASON_CHILD] = { "waited", NULL, " for a child process" },
		[REASON_STOPPED] = { "was stopped", NULL, "" },
		[REASON_SIGNAL] = { "waited", NULL, " for a signal" },
		[REASON_TERMINAL] = { "waited", " for terminal ", " for the terminal" },
		[REASON_EVENT] = { "waited", " for ", " for an event" },
		[REASON_FILE_LOCK] = { "waited", " for a lock on ", " for a file lock" },
		[REASON_SEMAPHORE] = { "waited", " for semaphore ", " for a semaphore" },
		[REASON_ACCEPT] = { "waited", " for a connection to ", " for a connection" },
		[REASON_KERNEL_IDLE] = { "waited", NULL, " for work" },
		[REASON_RUN_QUEUE] = { "waited", NULL, " for a CPU" },
		[REASON_PREEMPTED] = { "waited", NULL, " for a CPU after being preempted" },
		[REASON_THROTTLED] = { "waited", NULL, " for its cgroup's CPU quota" },
		[REASON_MUTEX] = { "waited", " for mutex ", " for a mutex" },
		[REASON_CHANNEL] = { "waited", " on channel ", " on a channel" },
		[REASON_SELECT] = { "waited", NULL, " in a select" },
		[REASON_NETWORK] = { "waited", " for ", " for the network" },
		[REASON_CONDITION] = { "waited", " on condition ", " on a condition" },
		[REASON_WAIT_GROUP] = { "waited", " for wait group ", " for a wait group" },
		[REASON_GC] = { "waited", NULL, " for the garbage collector" },
	};
	const struct stack_traits *traits = &graph->traits[cause->stack];
	bool lock = cause_is_lock(graph, cause->stack, cause->reason);

	if (cause_is_gil(graph, cause))
		return (struct phrase){ "waited", NULL, " for the GIL" };
	/* A runtime's lock has a name only if the runtime gave it one. */
	if (lock && traits->primitive == PRIMITIVE_RUNTIME_LOCK)
		return (struct phrase){ "waited", " for ", " for a lock" };
	if (lock && cause->reason != REASON_MUTEX && !cause_names_its_lock(graph, cause))
		return (struct phrase){ "waited", NULL, " for a lock" };
	if (cause_purpose(graph, cause) == REASON_SLEEP)
		return phrases[REASON_SLEEP];
	if (cause->reason == REASON_FUTEX)
		return lock ? (struct phrase){ "waited", " for lock ", " for a lock" }
			    : futex_phrase(traits->primitive);
	if ((cause->reason == REASON_PIPE || cause->reason == REASON_SOCKET) &&
	    traits->kernel_activity & KERNEL_SENDS)
		return (struct phrase){ "waited", " to send on ", " to send" };
	return phrases[cause->reason].verb ? phrases[cause->reason]
					   : (struct phrase){ "was blocked", " on ", "" };
}

static void append_time(char **text, uint64_t ns)
{
	if (ns)
		text_append(text, " %s", format_duration(ns).text);
}

static void append_function(char **text, const struct wait_graph *graph, stack_id stack)
{
	const char *function = word_function(graph, stack);

	if (function[0])
		text_append(text, " in %s", function);
}

char *word_wait(const struct wait_graph *graph, const struct cause *cause, uint64_t ns)
{
	struct phrase phrase = phrase_of(graph, cause);
	char *text = xstrdup(phrase.verb);
	AUTO_FREE char *object = word_object(graph->recording->catalog, cause->object);

	append_time(&text, ns);
	if (object && phrase.with_object)
		text_append(&text, "%s%s", phrase.with_object, object);
	else
		text_append(&text, "%s", phrase.without_object);
	append_function(&text, graph, cause->stack);
	return text;
}

static const char *const ending_verbs[] = {
	[ENDING_WAKE] = "woken by",
	[ENDING_WRITE] = "written by",
	[ENDING_RELEASE] = "released by",
	[ENDING_SIGNAL] = "ended by a signal from",
	[ENDING_EXIT] = "ended by the exit of",
	[ENDING_STILL_HELD] = "held by",
};

static char *word_waker(const struct wait_graph *graph, const struct story_node *node)
{
	const struct recording *recording = graph->recording;
	const struct wait *wait = node->wait;
	const char *source = catalog_string(recording->catalog, wait->waker.source);
	AUTO_FREE char *who = NULL;

	if (node->ending == ENDING_STILL_HELD)
		who = word_thread(recording, wait->lock_owner, 0);
	else if (wait->waker.kind == WAKER_THREAD)
		who = word_task(recording, &wait->waker.task);
	if (who)
		return xasprintf("%s %s", ending_verbs[node->ending], who);
	if (wait->waker.kind == WAKER_TIMER)
		return xstrdup(cause_purpose(graph, &wait->cause) == REASON_SLEEP
				       ? ""
				       : "ended by its timeout");
	if (wait->waker.kind != WAKER_UNKNOWN)
		return xasprintf("ended by an interrupt%s%s%s", source[0] ? " (" : "", source,
				 source[0] ? ")" : "");
	return xstrdup(wait->unfinished ? "with no end in the recording" : "");
}

static char *word_queueing(const struct story *story, const struct story_node *node, uint64_t ns)
{
	struct cause cause = { .reason = node->reason ?: REASON_RUN_QUEUE };
	char *text = word_wait(story->graph, &cause, ns);
	const struct task *holder = node->wait ? &node->wait->cpu_holder : NULL;

	if (holder && holder->comm && node->reason != REASON_THROTTLED) {
		AUTO_FREE char *who = word_task(story->graph->recording, holder);

		text_append(&text, ", %sbehind %s", node->ns > node->longest_ns ? "longest " : "",
			    who);
	}
	return text;
}

static char *word_work(const struct story *story, const struct story_node *node, uint64_t ns)
{
	const struct story_node *heaviest = story_first_child(story, node);
	char *text = xstrdup("ran");

	append_time(&text, ns);
	text_append(&text, " on a CPU");
	if (!heaviest)
		return text;

	const char *function = word_function(story->graph, heaviest->stack);
	uint64_t function_ns = 0;

	for (const struct story_node *stack = heaviest; stack;
	     stack = story_next_sibling(story, stack))
		function_ns +=
			word_function(story->graph, stack->stack) == function ? stack->ns : 0;
	if (function[0] && function_ns > node->ns / 2)
		text_append(&text, "%s in %s", function_ns < node->ns / 10 * 9 ? ", mostly" : "",
			    function);
	return text;
}

char *word_ending(const struct story *story, const struct story_node *node)
{
	if (!node->several_awaited)
		return word_waker(story->graph, node);

	AUTO_FREE char *family =
		family_name(story->graph->recording, story_awaited_comm(story, node),
			    node->several_awaited_names);

	return xasprintf("%s one of the %s threads%s", ending_verbs[node->ending], family,
			 node->stop == STOP_OUTSIDE ? ", which are not recorded" : "");
}

static char *word_blocked(const struct story *story, const struct story_node *node, uint64_t ns)
{
	struct cause cause = { .stack = node->stack,
			       .object = node->several_objects ? 0 : node->object,
			       .reason = node->reason };
	char *text = word_wait(story->graph, &cause, ns);
	AUTO_FREE char *ending = word_ending(story, node);

	if (ending[0])
		text_append(&text, ", %s", ending);
	return text;
}

char *word_deed(const struct story *story, const struct story_node *node, uint64_t ns)
{
	const struct recording *recording = story->graph->recording;
	char *text = NULL;

	if (node->kind == STORY_BIRTH) {
		AUTO_FREE char *parent = word_thread(recording, node->awaited, 0);

		return xasprintf("was yet to be started by %s", parent);
	}
	if (node->state == PATH_ON_CPU)
		return word_work(story, node, ns);
	if (node->state == PATH_RUNNABLE)
		return word_queueing(story, node, ns);
	if (node->state == PATH_BLOCKED)
		return node->wait ? word_blocked(story, node, ns)
				  : xstrdup("was not being recorded");
	text_append(&text, "spent%s", ns ? "" : " the time");
	append_time(&text, ns);
	text_append(&text, " in short waits");
	if (node->reason)
		text_append(&text, " (%s%s%s)", reason_name(node->reason), node->object ? ", " : "",
			    catalog_object_text(recording->catalog, node->object));
	append_function(&text, story->graph, node->stack);
	return text;
}

char *word_subject(const struct story *story, const struct story_node *node)
{
	const struct recording *recording = story->graph->recording;

	if (!node->several_threads)
		return word_thread(recording, node->thread, node->comm);

	AUTO_FREE char *family = family_name(recording, node->comm, node->several_names);

	return xasprintf("%s threads", family);
}

static void append_causes(char **text, const struct story *story, const struct story_node *node,
			  uint64_t whole_ns)
{
	const struct story_node *start = node;

	for (unsigned links = 1; node->kind != STORY_STEP && node->first_child; links++) {
		const struct story_node *next = story_first_child(story, node);
		bool skips = links >= CHAIN_LINKS_MAX && next->kind != STORY_STEP;

		while (skips && next->kind != STORY_STEP && next->first_child)
			next = story_first_child(story, next);

		AUTO_FREE char *subject = word_subject(story, next);
		AUTO_FREE char *deed = word_deed(story, next, 0);

		if (skips)
			text_append(text, ", and so on, until %s %s", subject, deed);
		else if (node->convoy)
			text_append(text, " after other waiters; ahead in that queue, %s %s",
				    subject, deed);
		else
			text_append(text, ", which %s", deed);
		node = next;
	}
	if (node != start || node->ns < whole_ns - whole_ns / 10)
		text_append(text, " (%s of the time)", format_share(node->ns, whole_ns).text);

	const struct story_node *second = story_next_sibling(story, node);

	if (second && second->ns >= whole_ns / 5 && second->comm == node->comm) {
		AUTO_FREE char *deed = word_deed(story, second, 0);

		text_append(text, ", and %s (%s)", deed, format_share(second->ns, whole_ns).text);
	}
}

char *word_chain(const struct story *story, const struct story_node *node)
{
	AUTO_FREE char *deed = word_deed(story, node, node->ns);
	char *text = word_subject(story, node);

	text_append(&text, " %s", deed);
	append_causes(&text, story, node, story_root(story)->ns);
	return text;
}

char *word_quoted(const char *argument)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+.,/:@%";

	if (argument[0] && !argument[strspn(argument, plain)])
		return xstrdup(argument);

	char *text = xcalloc(strlen(argument) + 1, sizeof("'\\''"));
	char *next = stpcpy(text, "'");

	for (; *argument; argument++)
		next = *argument == '\'' ? stpcpy(next, "'\\''") : mempcpy(next, argument, 1);
	*next = '\'';
	return text;
}
