/* Importers of `perf script` take a last word that ends in a colon for the event's type, and then
 * keep only one type. So, as with perf's tracepoints, fields follow every event's name. */
#include "output/text/script/script.h"

#include "output/text/script/script_event.h"

struct writer {
	FILE *out;
	struct write_buffer buffer;
	struct labels *labels;
	const struct script_options *options;
	struct text_cache stacks, waker_stacks, threads, causes, words, endpoints;
};

static inline __attribute__((always_inline)) void put(struct writer *writer, const char *text)
{
	write_buffer_text(&writer->buffer, writer->out, text);
}

static inline void put_piece(struct writer *writer, struct text_cache *cache, uint64_t key,
			     piece_writer *write)
{
	const struct piece *piece = text_cache_get(cache, key, write, writer->labels);

	write_buffer_bytes(&writer->buffer, writer->out, piece->bytes, piece->size);
}

static inline void put_number(struct writer *writer, uint64_t value, size_t width, char padding)
{
	write_buffer_number(&writer->buffer, writer->out, value, width, padding);
}

static inline __attribute__((always_inline)) void put_count(struct writer *writer, const char *key,
							    uint64_t value)
{
	put(writer, " ");
	put(writer, key);
	put(writer, "=");
	put_number(writer, value, 0, ' ');
}

static void write_field(FILE *out, const char *key, const char *printable)
{
	const char *quote = strpbrk(printable, " \":") ? "\"" : "";

	if (!*printable)
		return;
	fprintf(out, " %s=%s", key, quote);
	for (const char *c = printable; *c; c++) {
		if (*c == '"')
			putc('\\', out);
		putc(*c, out);
	}
	fputs(quote, out);
}

static void write_cause(FILE *out, uint64_t key, void *labels)
{
	union script_cause cause = { .key = key };

	write_field(out, "state", state_name(cause.state));
	write_field(out, "reason", reason_name(cause.reason));
	write_field(out, "object", labels_object(labels, cause.object));
	if (cause.sleep_kind)
		write_field(out, "sleep_state", sleep_kind_name(cause.sleep_kind));
	if (cause.waker_kind)
		write_field(out, "waker", waker_kind_name(cause.waker_kind));
}

/* The other fields whose value is a string of the recording. */
enum word {
	WORD_SPAN_NAME,
	WORD_WAKER_SOURCE,
	WORD_WAKER_COMM,
	WORD_CPU_HOLDER_COMM,
	WORD_COUNT
};

static void write_word(FILE *out, uint64_t key, void *labels)
{
	static const char *const keys[WORD_COUNT] = {
		[WORD_SPAN_NAME] = "name",
		[WORD_WAKER_SOURCE] = "waker_source",
		[WORD_WAKER_COMM] = "waker_comm",
		[WORD_CPU_HOLDER_COMM] = "cpu_holder_comm",
	};

	write_field(out, keys[key % WORD_COUNT], labels_text(labels, key / WORD_COUNT));
}

static void put_word(struct writer *writer, enum word word, string_id value)
{
	put_piece(writer, &writer->words, (uint64_t)value * WORD_COUNT + word, write_word);
}

static void write_frame(FILE *out, struct labels *labels, frame_id id)
{
	const struct catalog *catalog = labels->recording->catalog;
	const struct frame *frame = catalog_frame(catalog, id);
	const char *module = frame->kind == FRAME_KERNEL ? "[kernel.kallsyms]" : "[unknown]";

	if (frame->inlined)
		module = "inlined";
	else if (frame->kind != FRAME_KERNEL && frame->module)
		module = labels_text(labels, catalog_module(catalog, frame->module)->path);
	fprintf(out, "\t%16llx %s", (unsigned long long)frame->offset,
		labels_text(labels, frame->name));
	if (labels->lines && frame->file && frame->line)
		fprintf(out, " %s:%u", labels_text(labels, frame->file), frame->line);
	fputs(" (", out);
	/* Importers drop a frame whose module has a space. */
	for (const char *c = module; *c; c++) {
		if (*c == ' ')
			fputs("\\x20", out);
		else
			putc(*c, out);
	}
	fputs(")\n", out);
}

static void write_frames(FILE *out, stack_id stack, struct labels *labels, const char *lead)
{
	const struct catalog *catalog = labels->recording->catalog;

	for (; stack; stack = catalog_stack(catalog, stack).caller) {
		fputs(lead, out);
		write_frame(out, labels, catalog_stack(catalog, stack).frame);
	}
}

static void write_stack(FILE *out, uint64_t stack, void *labels)
{
	write_frames(out, stack, labels, "");
}

/* As comments, so that importers do not take them for the thread's own frames. */
static void write_waker_stack(FILE *out, uint64_t stack, void *labels)
{
	fputs("# woken by:\n", out);
	write_frames(out, stack, labels, "#");
}

static void write_thread(FILE *out, uint64_t key, void *context)
{
	struct labels *labels = context;
	const struct thread *thread = &labels->recording->threads.items[key >> 32];
	const char *comm = labels_thread(labels, recording_host_of(labels->recording, key >> 32),
					 (string_id)key, thread->kernel_thread);

	/* The line would read as a comment, or as a frame. */
	if (*comm == '#' || *comm == ' ')
		fputs(*comm++ == '#' ? "\\x23" : "\\x20", out);
	if (thread->task_kind == TASK_THREAD)
		fprintf(out, "%s  %6u/%u", comm, thread->pid, thread->tid);
	else
		fprintf(out, "%s  %6u/g%ju", comm, thread->pid, (uintmax_t)thread->task_number);
}

static void put_head(struct writer *writer, const struct script_event *event)
{
	bool is_sample = event->sample && event->state == STATE_ON_CPU;

	put_piece(writer, &writer->threads,
		  script_event_thread_key(event, writer->labels->recording), write_thread);
	if (!event->span && !event->request) {
		put(writer, " [");
		put_number(writer, event->cpu, 3, '0');
		put(writer, "]");
	}
	put(writer, " ");
	put_number(writer, event->time_ns / NS_PER_S, 5, ' ');
	put(writer, ".");
	put_number(writer, event->time_ns % NS_PER_S / NS_PER_US, 6, '0');
	put(writer, ": ");
	put_number(writer, is_sample ? event->sample->period : event->duration_ns, 10, ' ');
	put(writer, " ");
	if (is_sample)
		put(writer, labels_text(writer->labels, event->info->sampling_event));
	else if (event->request)
		put(writer, "request");
	else if (event->span)
		put(writer, "span");
	else
		put(writer, "offcpu-time");
	put(writer, ":");
}

static void put_span(struct writer *writer, const struct span *span)
{
	put_word(writer, WORD_SPAN_NAME, span->name);
	put_count(writer, "depth", span->depth);
	put_count(writer, "on_cpu_ns", span->spent.ns[STATE_ON_CPU]);
	put_count(writer, "runnable_ns", span->spent.ns[STATE_RUNNABLE]);
	put_count(writer, "blocked_ns", span->spent.ns[STATE_BLOCKED]);
}

static void write_endpoint(FILE *out, uint64_t endpoint, void *labels)
{
	write_field(out, "endpoint", labels_object(labels, endpoint));
}

static void put_request(struct writer *writer, const struct request_event *request)
{
	put(writer, " role=");
	put(writer, request_role_name(request->role));
	put_piece(writer, &writer->endpoints, request->endpoint, write_endpoint);
	put(writer, " outcome=");
	put(writer, request_outcome_name(request->outcome));
	put_count(writer, "weight", request->weight);
	put_count(writer, "queue_ns", request->queue_ns);
}

static void put_waker(struct writer *writer, const struct waker *waker)
{
	if (waker->source)
		put_word(writer, WORD_WAKER_SOURCE, waker->source);
	if (waker->kind == WAKER_THREAD) {
		put_word(writer, WORD_WAKER_COMM, waker->task.comm);
		put_count(writer, "waker_tid", waker->task.tid);
	}
}

static void put_state(struct writer *writer, const struct script_event *event)
{
	const struct recording *recording = writer->labels->recording;

	put_piece(writer, &writer->causes, script_event_cause(event).key, write_cause);
	if (event->waker)
		put_waker(writer, event->waker);
	if (event->cpu_holder) {
		put_word(writer, WORD_CPU_HOLDER_COMM, event->cpu_holder->comm);
		put_count(writer, "cpu_holder_tid", event->cpu_holder->tid);
	}
	if (event->lock_owner)
		put_count(writer, "lock_owner_tid", event->lock_owner->tid);
	if (event->wait && event->wait->began_before)
		put(writer, " began_before");
	if (event->wait && event->wait->unfinished)
		put(writer, " unfinished");
	if (event->sample && event->state != STATE_ON_CPU)
		put_count(writer, "weight_ns", event->sample->weight_ns);
	for (size_t i = 0; event->sample && i < recording->counter_count; i++)
		if (script_event_counts(event, recording, i))
			put_count(writer, labels_text(writer->labels, recording->counters[i]),
				  event->sample->counters[i]);
}

static void put_event(struct writer *writer, const struct script_event *event)
{
	put_head(writer, event);
	if (event->request)
		put_request(writer, event->request);
	else if (event->span)
		put_span(writer, event->span);
	else
		put_state(writer, event);
	if (thread_has_inner_ids(event->thread)) {
		put_count(writer, "inner_pid", event->thread->inner_pid);
		put_count(writer, "inner_tid", event->thread->inner_tid);
	}
	put(writer, "\n");
	if (!writer->options->stacks)
		return;
	put_piece(writer, &writer->stacks, event->stack, write_stack);
	if (writer->options->waker_stacks && event->waker && event->waker->stack)
		put_piece(writer, &writer->waker_stacks, event->waker->stack, write_waker_stack);
	put(writer, "\n");
}

void script_write_text(FILE *out, struct event_merge *merge, struct labels *labels,
		       const struct script_options *options)
{
	struct writer writer = { .out = out, .labels = labels, .options = options };
	struct timeline_event source;

	while (!ferror_unlocked(out) && event_merge_next(merge, &source)) {
		const struct script_event event = script_event_of(merge->timeline, &source);

		put_event(&writer, &event);
	}
	write_buffer_flush(&writer.buffer, out);
	text_cache_deinit(&writer.stacks);
	text_cache_deinit(&writer.waker_stacks);
	text_cache_deinit(&writer.threads);
	text_cache_deinit(&writer.causes);
	text_cache_deinit(&writer.words);
	text_cache_deinit(&writer.endpoints);
}
