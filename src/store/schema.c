#include "store/schema.h"

#include "base/memory.h"
#include "runtime/runtime.h"

/* clang-format off */
#define NAMED(function, expression) \
	static const char *function(uint64_t value) { return expression; }
#define NAMES(function, count, ...) \
	static const char *const function##s[count] = { __VA_ARGS__ }; \
	NAMED(function, function##s[value])

NAMED(name_state, state_name(value))
NAMED(name_reason, reason_name(value))
NAMED(name_sleep_kind, sleep_kind_name(value))
NAMED(name_waker_kind, waker_kind_name(value))
NAMED(name_request_role, request_role_name(value))
NAMED(name_outcome, request_outcome_name(value))
NAMED(name_loss, loss_name(value))
NAMED(name_runtime, runtime_info(value)->name)
/* `dump` leaves out a value whose name is "". */
NAMES(name_change, THREAD_CHANGE_COUNT, "found", "forked", "execed", "renamed", "moved")
NAMED(name_task_kind, task_kind_name(value))
NAMES(name_span_source, SPAN_SOURCE_COUNT, "", "stall", "pause")
NAMES(name_frame_kind, FRAME_KIND_COUNT, "user", "kernel", "jit", "marker", "managed")
NAMES(name_layer, LAYER_COUNT, "", "library", "runtime", "system")
NAMES(name_primitive, PRIMITIVE_COUNT, "", "mutex", "own lock", "runtime lock", "condition",
      "semaphore", "barrier", "join", "future")
NAMES(name_role, ROLE_COUNT, "", "calls main", "service", "job", "pause", "sleep", "interpreter")
NAMES(name_object_kind, OBJECT_KIND_COUNT, "other", "futex", "pipe", "file", "anonymous", "socket",
      "process", "cgroup", "lock")
NAMES(name_protocol, PROTOCOL_COUNT, "", "unix", "tcp", "udp", "ip")
NAMES(name_origin, ORIGIN_COUNT, "", "listen", "accept", "connect")

#define HOLDER struct record
/* `record` is a member of HOLDER, and `f` a path inside that. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are member names */
#define SIZE(record_, f) sizeof(((HOLDER *)0)->record_.f)
#define FIELD(record_, f, kind, most, name_of, size, count) \
	{ #f, most, name_of, offsetof(HOLDER, record_.f), size, count, kind }
#define ELEMENTS(record, f, kind, most, name_of, size) \
	FIELD(record, f, kind, most, name_of, size, SIZE(record, f) / (size))
#define SCALAR(record, f, kind, most) FIELD(record, f, kind, most, NULL, SIZE(record, f), 1)
#define ARRAY(record, f, kind, most) ELEMENTS(record, f, kind, most, NULL, SIZE(record, f[0]))

#define U32(record, f) SCALAR(record, f, FIELD_NUMBER, UINT32_MAX)
#define U64(record, f) SCALAR(record, f, FIELD_NUMBER, UINT64_MAX)
#define HEX(record, f) SCALAR(record, f, FIELD_HEX, UINT64_MAX)
#define FLAG(record, f) SCALAR(record, f, FIELD_NUMBER, 1)
#define NS(record, f) SCALAR(record, f, FIELD_NUMBER, TIME_LIMIT_NS)
#define INSTANT(record, f) SCALAR(record, f, FIELD_INSTANT, TIME_LIMIT_NS)
#define STRING(record, f) SCALAR(record, f, FIELD_STRING, UINT32_MAX)
#define STACK(record, f) SCALAR(record, f, FIELD_STACK, UINT32_MAX)
#define OBJECT(record, f) SCALAR(record, f, FIELD_OBJECT, UINT32_MAX)
#define WORDS(record, f) ELEMENTS(record, f, FIELD_HEX, UINT64_MAX, NULL, sizeof(uint64_t))
#define ENUM(record, f, count, name_of) FIELD(record, f, FIELD_ENUM, (count) - 1, name_of, 1, 1)
#define COUNTS(record, f, most, name_of) \
	ELEMENTS(record, f, FIELD_NUMBER, most, name_of, sizeof(uint64_t))
#define TOTALS(record, f) COUNTS(record, f.ns, TIME_LIMIT_NS, name_state)
#define TASK(record, f) \
	U32(record, f.thread), U32(record, f.pid), U32(record, f.tid), STRING(record, f.comm), \
	STRING(record, f.label)
#define CAUSE(record) \
	STACK(record, cause.stack), OBJECT(record, cause.object), \
	ENUM(record, cause.reason, REASON_COUNT, name_reason), \
	ENUM(record, cause.queue_reason, REASON_COUNT, name_reason), \
	ENUM(record, cause.sleep_kind, SLEEP_KIND_COUNT, name_sleep_kind), FLAG(record, cause.timed)
#define GROUP(record) \
	OBJECT(record, group.endpoint), U32(record, group.pid), \
	ENUM(record, group.role, REQUEST_ROLE_COUNT, name_request_role)
#define HOLDERS(record) OBJECT(record, cause.holder), OBJECT(record, cause.cgroup)
#define TALLY(record) \
	U64(record, tally.switches), COUNTS(record, tally.lost_weight, UINT64_MAX, name_state), \
	ARRAY(record, tally.histogram, FIELD_NUMBER, UINT32_MAX), \
	ARRAY(record, tally.burst_ns, FIELD_NUMBER, TIME_LIMIT_NS)
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct field info_fields[] = {
	HEX(info, recording_id), INSTANT(info, start_ns), NS(info, start_unix_ns),
	NS(info, threshold_ns), NS(info, skew_ns),
	SCALAR(info, utc_offset_s, FIELD_SIGNED, UINT32_MAX), U32(info, cpu_count),
	STRING(info, host), STRING(info, kernel), STRING(info, architecture), STRING(info, version),
	STRING(info, command_line), STRING(info, target), STRING(info, sampling_event),
	FLAG(info, weight_is_ns), SCALAR(info, counter_count, FIELD_NUMBER, COUNTERS_MAX),
	ARRAY(info, counters, FIELD_STRING, UINT32_MAX), FLAG(info, launched),
	U32(info, budget_ppm), NS(info, interrupt_ns), FLAG(info, sample_only),
};

static const struct field event_fields[] = {
	STRING(event, name), STRING(event, pmu), STRING(event, cpus), STRING(event, leader),
	SCALAR(event, attr_size, FIELD_NUMBER, SIZE(event, attr)),
	WORDS(event, attr),
};

static const struct field thread_fields[] = {
	U32(thread, thread), U32(thread, parent), INSTANT(thread, time_ns), TOTALS(thread, totals),
	U32(thread, pid), U32(thread, tid), U32(thread, inner_pid), U32(thread, inner_tid),
	STRING(thread, comm), ENUM(thread, change, THREAD_CHANGE_COUNT, name_change),
	FLAG(thread, kernel_thread), ENUM(thread, task_kind, TASK_KIND_COUNT, name_task_kind),
	U64(thread, task_number), STRING(thread, cgroup),
};

static const struct field progress_fields[] = {
	U32(progress, thread), INSTANT(progress, time_ns), TOTALS(progress, totals),
	ENUM(progress, state, STATE_COUNT, name_state), U32(progress, cpu),
	NS(progress, runnable_from_ns), CAUSE(progress), U32(progress, lock_owner), TALLY(progress),
	HOLDERS(progress),
};

static const struct field thread_end_fields[] = {
	U32(thread_end, thread), INSTANT(thread_end, time_ns), TOTALS(thread_end, totals),
	FLAG(thread_end, exited), TALLY(thread_end),
};

/* Not what is on disk: see enum wait_value. */
static const struct field wait_fields[] = {
	U32(wait, thread), U32(wait, cpu), INSTANT(wait, start_ns), NS(wait, blocked_ns),
	NS(wait, runnable_ns), TOTALS(wait, totals), CAUSE(wait),
	ENUM(wait, waker.kind, WAKER_KIND_COUNT, name_waker_kind), TASK(wait, waker.task),
	STACK(wait, waker.stack), STRING(wait, waker.source), TASK(wait, cpu_holder),
	HOLDERS(wait), U32(wait, lock_owner),
};

static const struct field short_wait_fields[] = {
	U32(short_wait, thread), U32(short_wait, cpu), INSTANT(short_wait, start_ns),
	NS(short_wait, blocked_ns), NS(short_wait, runnable_ns), NS(short_wait, weight_ns),
	CAUSE(short_wait),
	HOLDERS(short_wait), ENUM(short_wait, waker.kind, WAKER_KIND_COUNT, name_waker_kind),
	STACK(short_wait, waker.stack), STRING(short_wait, waker.source), TASK(short_wait, waker.task),
	FLAG(short_wait, unfinished),
};

static const struct field sample_fields[] = {
	U32(sample, thread), U32(sample, cpu), INSTANT(sample, time_ns), NS(sample, weight),
	STACK(sample, stack), U64(sample, enabled_ns), U64(sample, running_ns),
	ARRAY(sample, counters, FIELD_NUMBER, UINT64_MAX),
	SCALAR(sample, burst_part, FIELD_NUMBER, BURST_PARTS),
};

static const struct field span_fields[] = {
	U32(span, thread), STRING(span, name), U32(span, depth), INSTANT(span, start_ns),
	TOTALS(span, spent), ENUM(span, source, SPAN_SOURCE_COUNT, name_span_source),
	OBJECT(span, object),
};

static const struct field pause_fields[] = {
	U32(pause, pid), U32(pause, thread), INSTANT(pause, start_ns), NS(pause, duration_ns),
	ENUM(pause, runtime, RUNTIME_COUNT, name_runtime), STRING(pause, operation),
	STRING(pause, cause), FLAG(pause, collects_garbage), U32(pause, requester),
	STACK(pause, stack),
};

static const struct field request_fields[] = {
	GROUP(request), OBJECT(request, socket), U32(request, first_thread),
	U32(request, last_thread), U32(request, weight), INSTANT(request, start_ns),
	NS(request, duration_ns), NS(request, queue_ns), NS(request, first_answer_ns),
	ENUM(request, outcome, REQUEST_OUTCOME_COUNT, name_outcome), FLAG(request, in_accept_queue),
	FLAG(request, first_turn),
};

static const struct field request_counts_fields[] = {
	GROUP(request_counts), U64(request_counts, counts.answered),
	NS(request_counts, counts.total_ns), NS(request_counts, counts.max_ns),
	NS(request_counts, counts.queue_ns), NS(request_counts, counts.accept_queue_ns),
	U64(request_counts, counts.first_turns), U64(request_counts, counts.abandoned),
	U64(request_counts, counts.split_requests), U64(request_counts, counts.split_answers),
	U64(request_counts, counts.overlapped), U64(request_counts, counts.streamed),
};

static const struct field latencies_fields[] = {
	GROUP(latencies),
	SCALAR(latencies, first_bucket, FIELD_NUMBER, LATENCY_BUCKETS - LATENCY_BUCKETS_A_RECORD),
	ARRAY(latencies, counts, FIELD_NUMBER, UINT32_MAX),
};

static const struct field listener_fields[] = {
	OBJECT(listener, endpoint), U32(listener, length), U32(listener, limit), U32(listener, peak),
	U32(listener, drops),
};

static const struct field task_waits_fields[] = {
	U32(task_waits, pid), STRING(task_waits, comm),
	ENUM(task_waits, task_kind, TASK_KIND_COUNT, name_task_kind), INSTANT(task_waits, start_ns),
	NS(task_waits, duration_ns), NS(task_waits, weight_ns), U64(task_waits, task_number),
	FLAG(task_waits, dormant), CAUSE(task_waits),
};

static const struct field mapping_fields[] = {
	U32(mapping, pid), SCALAR(mapping, module, FIELD_MODULE, UINT32_MAX),
	INSTANT(mapping, time_ns), HEX(mapping, start), HEX(mapping, size), HEX(mapping, file_offset),
};

static const struct field frame_name_fields[] = {
	SCALAR(frame_name, frame, FIELD_FRAME, UINT32_MAX), STRING(frame_name, name),
};

static const struct field detail_fields[] = {
	INSTANT(detail, time_ns), U64(detail, threshold_ns), U64(detail, short_wait_period_ns),
	U64(detail, sample_period_ns), FLAG(detail, sample_only),
};

static const struct field throttle_fields[] = {
	INSTANT(throttle, time_ns), U32(throttle, cpu), FLAG(throttle, throttled),
};

static const struct field note_fields[] = { STRING(note, text) };

static const struct field program_cost_fields[] = {
	STRING(program_cost, name), U64(program_cost, runs), U64(program_cost, ns),
};

static const struct field overhead_fields[] = {
	U64(overhead, wakeups), U64(overhead, ring_bytes), U64(overhead, recorder_cpu_ns),
	U64(overhead, peak_memory_bytes), U64(overhead, target_ns),
};

static const struct field checkpoint_fields[] = {
	INSTANT(checkpoint, time_ns), NS(checkpoint, unix_ns),
	COUNTS(checkpoint, lost, UINT64_MAX, name_loss),
};

static const struct field end_fields[] = { U64(end, skew_ns) };

static const struct field label_fields[] = { U32(label, thread), STRING(label, label) };

#define TABLE(name, fields) { name, fields, (fields) + ARRAY_SIZE(fields) }
#define SCHEMA(type, fields) [RECORD_##type] = TABLE(#type, fields)

static const struct schema schemas[RECORD_TYPE_COUNT] = {
	SCHEMA(INFO, info_fields),
	SCHEMA(EVENT, event_fields),
	SCHEMA(THREAD, thread_fields),
	SCHEMA(PROGRESS, progress_fields),
	SCHEMA(THREAD_END, thread_end_fields),
	SCHEMA(WAIT, wait_fields),
	SCHEMA(SHORT_WAIT, short_wait_fields),
	SCHEMA(SAMPLE, sample_fields),
	SCHEMA(SPAN, span_fields),
	SCHEMA(MAPPING, mapping_fields),
	SCHEMA(FRAME_NAME, frame_name_fields),
	SCHEMA(DETAIL, detail_fields),
	SCHEMA(THROTTLE, throttle_fields),
	SCHEMA(NOTE, note_fields),
	SCHEMA(PROGRAM_COST, program_cost_fields),
	SCHEMA(OVERHEAD, overhead_fields),
	SCHEMA(CHECKPOINT, checkpoint_fields),
	SCHEMA(END, end_fields),
	SCHEMA(OPEN_SPAN, span_fields),
	SCHEMA(TASK_WAITS, task_waits_fields),
	SCHEMA(LABEL, label_fields),
	SCHEMA(REQUEST, request_fields),
	SCHEMA(REQUEST_COUNTS, request_counts_fields),
	SCHEMA(LATENCIES, latencies_fields),
	SCHEMA(LISTENER, listener_fields),
	SCHEMA(PAUSE, pause_fields),
};

/* These are not inside a struct record, so their offsets count from their own start. */
union unwrapped {
	struct module module;
	struct frame_definition definition;
	struct task task;
	struct object object;
	struct record_wait wait;
};

#undef HOLDER
#define HOLDER union unwrapped

const struct field wait_changes[WAIT_VALUE_COUNT] = {
	[WAIT_CPU] = U32(wait, cpu),
	[WAIT_STACK] = STACK(wait, cause.stack),
	[WAIT_WAKER_STACK] = STACK(wait, waker.stack),
	[WAIT_OBJECT] = OBJECT(wait, cause.object),
	[WAIT_REASON] = ENUM(wait, cause.reason, REASON_COUNT, name_reason),
	[WAIT_WAKER_KIND] = ENUM(wait, waker.kind, WAKER_KIND_COUNT, name_waker_kind),
	[WAIT_WAKER_SOURCE] = STRING(wait, waker.source),
	[WAIT_QUEUE_REASON] = ENUM(wait, cause.queue_reason, REASON_COUNT, name_reason),
	[WAIT_SLEEP_KIND] = ENUM(wait, cause.sleep_kind, SLEEP_KIND_COUNT, name_sleep_kind),
	[WAIT_TIMED] = FLAG(wait, cause.timed),
	[WAIT_HOLDER] = OBJECT(wait, cause.holder),
	[WAIT_LOCK_OWNER] = U32(wait, lock_owner),
	[WAIT_CGROUP] = OBJECT(wait, cause.cgroup),
};

static const struct field module_fields[] = { STRING(module, path), STRING(module, build_id) };

static const struct field frame_fields[] = {
	STRING(definition, frame.name), SCALAR(definition, frame.module, FIELD_MODULE, UINT32_MAX),
	HEX(definition, frame.offset), ENUM(definition, frame.kind, FRAME_KIND_COUNT, name_frame_kind),
	STRING(definition, frame.file), U32(definition, frame.line), FLAG(definition, frame.inlined),
	FLAG(definition, frame.unnamed), STRING(definition, late_name),
	ENUM(definition, frame.traits.runtime, RUNTIME_COUNT, name_runtime),
	ENUM(definition, frame.traits.layer, LAYER_COUNT, name_layer),
	ENUM(definition, frame.traits.primitive, PRIMITIVE_COUNT, name_primitive),
	ENUM(definition, frame.traits.role, ROLE_COUNT, name_role),
};

static const struct field task_fields[] = {
	U32(task, thread), U32(task, pid), U32(task, tid), STRING(task, comm),
	STRING(task, label),
};

static const struct field object_fields[] = {
	ENUM(object, kind, OBJECT_KIND_COUNT, name_object_kind), STRING(object, name),
	U32(object, pid), HEX(object, address), ENUM(object, runtime, RUNTIME_COUNT, name_runtime),
	U64(object, inode), HEX(object, offset), ENUM(object, protocol, PROTOCOL_COUNT, name_protocol),
	ENUM(object, origin, ORIGIN_COUNT, name_origin), U64(object, peer_inode),
	FLAG(object, is_ipv6), WORDS(object, local.address), U32(object, local.port),
	WORDS(object, remote.address), U32(object, remote.port),
	U32(object, tid), NS(object, quota_ns), NS(object, period_ns), HEX(object, space),
};

static const struct schema definitions[TAG_FIRST_RECORD] = {
	[TAG_MODULE] = TABLE("module", module_fields),
	[TAG_FRAME] = TABLE("frame", frame_fields),
	[TAG_TASK] = TABLE("task", task_fields),
	[TAG_OBJECT] = TABLE("object", object_fields),
};
/* clang-format on */

const struct schema *schema_of_tag(unsigned tag)
{
	return tag < TAG_FIRST_RECORD ? &definitions[tag] : &schemas[tag - TAG_FIRST_RECORD];
}

const struct schema *schema_of(enum record_type type)
{
	return &schemas[type];
}

unsigned schema_value_count(const struct schema *schema)
{
	unsigned count = 0;

	for (const struct field *field = schema->fields; field < schema->end; field++)
		count += field->count;
	return count;
}

const char *schema_find_excess(const struct record *record)
{
	const struct schema *schema = schema_of(record->type);

	for (const struct field *field = schema->fields; field < schema->end; field++) {
		for (size_t i = 0; i < field->count && field->most != UINT64_MAX; i++) {
			if (field_get(field, record, i) > field->most)
				return field->name;
		}
	}
	return NULL;
}

static uint64_t move_value(enum field_kind kind, uint64_t value, const struct catalog *from,
			   struct catalog *to)
{
	switch (kind) {
	case FIELD_STRING:
		return catalog_copy_string(to, from, value);
	case FIELD_MODULE:
		return catalog_copy_module(to, from, value);
	case FIELD_FRAME:
		return catalog_copy_frame(to, from, value);
	case FIELD_STACK:
		return catalog_copy_stack(to, from, value);
	case FIELD_OBJECT:
		return catalog_copy_object(to, from, value);
	default:
		return value;
	}
}

void schema_move_record(struct record *record, const struct catalog *from, struct catalog *to)
{
	const struct schema *schema = schema_of(record->type);

	for (const struct field *field = schema->fields; field < schema->end; field++) {
		for (size_t i = 0; i < field->count; i++)
			field_set(field, record, i,
				  move_value(field->kind, field_get(field, record, i), from, to));
	}
}
