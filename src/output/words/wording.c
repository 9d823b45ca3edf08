#include "output/words/wording.h"

#include <inttypes.h>
#include <stdarg.h>

#include "analysis/scan/filter.h"
#include "base/text_stream.h"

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

struct phrase {
	const char *verb;
	const char *with_object, *without_object;
};

static struct phrase futex_phrase(enum primitive primitive)
{
	switch (primitive) {
	case PRIMITIVE_CONDITION:
		return (struct phrase){ .verb = "waited",
					.with_object = " on condition ",
					.without_object = " on a condition" };
	case PRIMITIVE_SEMAPHORE:
		return (struct phrase){ .verb = "waited",
					.with_object = " for semaphore ",
					.without_object = " for a semaphore" };
	case PRIMITIVE_BARRIER:
		return (struct phrase){ .verb = "waited",
					.with_object = " at barrier ",
					.without_object = " at a barrier" };
	case PRIMITIVE_FUTURE:
		return (struct phrase){ .verb = "waited",
					.with_object = NULL,
					.without_object = " for a future's result" };
	case PRIMITIVE_JOIN:
		return (struct phrase){ .verb = "waited",
					.with_object = NULL,
					.without_object = " for a thread to end" };
	default:
		return (struct phrase){ .verb = "waited",
					.with_object = " on futex ",
					.without_object = " on a futex" };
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
		[REASON_STOPPED] = { "stayed stopped", NULL, "" },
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
		return (struct phrase){ .verb = "waited",
					.with_object = NULL,
					.without_object = " for the GIL" };
	/* A runtime's lock has a name only if the runtime gave it one. */
	if (lock && traits->primitive == PRIMITIVE_RUNTIME_LOCK)
		return (struct phrase){ .verb = "waited",
					.with_object = " for ",
					.without_object = " for a lock" };
	if (lock && cause->reason != REASON_MUTEX && !cause_names_its_lock(graph, cause))
		return (struct phrase){ .verb = "waited",
					.with_object = NULL,
					.without_object = " for a lock" };
	if (cause_purpose(graph, cause) == REASON_SLEEP)
		return phrases[REASON_SLEEP];
	if (cause->reason == REASON_FUTEX)
		return lock ? (struct phrase){ .verb = "waited",
					       .with_object = " for lock ",
					       .without_object = " for a lock" }
			    : futex_phrase(traits->primitive);
	if ((cause->reason == REASON_PIPE || cause->reason == REASON_SOCKET) &&
	    traits->kernel_activity & KERNEL_SENDS)
		return (struct phrase){ .verb = "waited",
					.with_object = " to send on ",
					.without_object = " to send" };
	return phrases[cause->reason].verb ? phrases[cause->reason]
					   : (struct phrase){ .verb = "waited",
							      .with_object = " on ",
							      .without_object = "" };
}

void append_time(char **text, uint64_t ns)
{
	if (ns)
		text_append(text, " %s", format_duration(ns).text);
}

void append_function(char **text, const struct wait_graph *graph, stack_id stack)
{
	const char *function = own_function(graph, stack);

	/* An address in a stripped file tells the reader nothing. */
	if (function[0] && !strstr(function, "+0x"))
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

char *word_stack(const struct wait_graph *graph, stack_id stack, unsigned frames_max)
{
	const struct catalog *catalog = graph->recording->catalog;
	bool whole = frames_max == WHOLE_STACK;
	char *text = NULL;
	FILE *out = text_stream_open(&text);

	stack = whole || !stack ? stack : short_stack_start(graph, stack);

	stack_id end = whole ? 0 : short_stack_end(graph, stack);

	for (unsigned shown = 0; stack != end;
	     stack = catalog_stack(catalog, stack).caller, shown++) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, stack).frame);

		fputs(shown ? " <- " : "", out);
		if (!whole && shown == frames_max) {
			fputs("...", out);
			break;
		}
		fprintf(out, "%s%s", catalog_string(catalog, frame->name),
			frame->kind == FRAME_KERNEL ? "_[k]" : "");
	}
	fclose(out);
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

char *word_range(const struct recording *recording, struct interval interval)
{
	uint64_t from_us = (interval.from_ns - recording->window_start_ns) / NS_PER_US;
	uint64_t to_us = (interval.to_ns - recording->window_start_ns + NS_PER_US - 1) / NS_PER_US;
	uint64_t us_per_s = NS_PER_S / NS_PER_US;

	return xasprintf("%" PRIu64 ".%06" PRIu64 ",%" PRIu64 ".%06" PRIu64, from_us / us_per_s,
			 from_us % us_per_s, to_us / us_per_s, to_us % us_per_s);
}

char *word_command(const struct input *input, const char *name, const char *arguments)
{
	char *text = xasprintf("offcpu %s", name);

	vec_for_each(path, &input->paths) {
		AUTO_FREE char *quoted = word_quoted(*path);

		if (input->paths.count > 1 || strcmp(*path, "offcpu.data") != 0)
			text_append(&text, " -i %s", quoted);
	}
	if (arguments[0])
		text_append(&text, " %s", arguments);
	return text;
}

static void append_ids(char **text, const char *option, const uint32_t *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		text_append(text, "%s%u", i ? "," : option, ids[i]);
}

char *word_filtered_command(const struct input *input, const struct recording *recording,
			    const char *name, const char *arguments)
{
	const struct filter *filter = &input->filter;
	char *text = word_command(input, name, "");

	append_ids(&text, " --pid ", filter->pids.items, filter->pids.count);
	append_ids(&text, " --tid ", filter->tids.items, filter->tids.count);
	vec_for_each(comm, &filter->comms) {
		AUTO_FREE char *quoted = word_quoted(*comm);

		text_append(&text, " --comm %s", quoted);
	}
	vec_for_each(container, &filter->containers)
		text_append(&text, " --container %s", *container);
	if (filter_has_range(filter)) {
		AUTO_FREE char *range = word_range(
			recording, (struct interval){ recording->start_ns, recording->end_ns });

		text_append(&text, " --time %s", range);
	}
	text_append(&text, " %s", arguments);
	return text;
}

char *word_why_command(const struct input *input, const struct recording *recording,
		       thread_index thread, struct interval interval)
{
	AUTO_FREE char *range = word_range(recording, interval);
	char *text = word_command(input, "why", "");

	text_append(&text, " --tid %u --time %s", recording->threads.items[thread].tid, range);
	return text;
}
