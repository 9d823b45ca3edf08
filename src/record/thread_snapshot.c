#include "record/thread_snapshot.h"

#include <errno.h>
#include <unistd.h>

#include "base/units.h"
#include "record/bpf/syscalls.h"
#include "stacks/process/excerpts.h"
#include "stacks/unwind/arch.h"

void thread_snapshot_init(struct thread_snapshot *snapshot, struct intake *intake)
{
	*snapshot = (struct thread_snapshot){ .intake = intake,
					      .programs = intake->programs,
					      .processes = intake->processes,
					      .threads = intake->threads };
	open_waits_init(&snapshot->open_waits, intake->feed, intake->processes, intake->resolver);
}

void thread_snapshot_deinit(struct thread_snapshot *snapshot)
{
	open_waits_deinit(&snapshot->open_waits);
	vec_deinit(&snapshot->buffer);
	vec_deinit(&snapshot->statuses);
}

static bool add_status(struct thread_snapshot *snapshot, const struct raw_header *header,
		       const struct raw_account *account)
{
	const __u64 *totals_ns = account->totals_ns;
	struct thread_status status = { .header = *header, .account = *account };

	/* Born since, or caught in the middle of a switch: the next checkpoint has it. */
	if (account->since_ns >= snapshot->intake->cut_ns || account->state > RAW_BLOCKED ||
	    totals_ns[0] + totals_ns[1] + totals_ns[2] !=
		    account->since_ns - header->task.entered_ns)
		return false;
	status.header.kind = RAW_STATUS;
	vec_push(&snapshot->statuses, status);
	return true;
}

/* The return address of a call that was abandoned is soon written over. */
static void take_return_slot(void *context, const struct excerpt *excerpt)
{
	struct thread_status *status = (struct thread_status *)excerpt->subject;
	bool is_gone = excerpt->errnum == ESRCH || excerpt->errnum == ENOENT;
	uint64_t address = status->open_call.return_address;

	(void)context;
	if (excerpt_is_whole(excerpt))
		memcpy(&address, excerpt->bytes, sizeof(address));
	if (is_gone ||
	    (address != status->open_call.return_address && address != status->trampoline))
		status->open_call.start_ns = 0;
}

static void take_title(void *titles, const struct excerpt *excerpt)
{
	const struct raw_event *event = excerpt->subject;

	if (excerpt_is_whole(excerpt))
		titles_learn(
			titles, &event->header.task,
			(struct argument_bytes){ .bytes = (char *)excerpt->bytes,
						 .size = excerpt->size,
						 .arguments_size = event->status.arguments.size });
}

/* Of the processes whose main thread has begun to wait. The hooks send those of the others. */
static void read_titles(struct thread_snapshot *snapshot)
{
	struct excerpts titles = { .take = take_title, .context = &snapshot->intake->titles };

	raw_for_each_status(raw, &snapshot->buffer) {
		const struct raw_event *event = raw_status_event(raw);
		const struct raw_identity *task = &event->header.task;
		struct raw_arguments arguments = event->status.arguments;

		if (arguments.reach && task->pid == task->tid)
			excerpts_ask(&titles, (struct excerpt){ .pid = task->pid,
								.tid = task->tid,
								.address = arguments.address,
								.size = arguments.reach,
								.subject = event });
	}
	excerpts_finish(&titles);
}

static void add_names(struct titles *titles, const struct raw_event *event,
		      struct thread_status *status)
{
	const struct raw_object *object = raw_object_of(event);
	unsigned subject = syscall_class_of(event->syscall.number).subject;

	status->label = titles_label(titles, &event->header.task);
	status->label_is_fresh = event->status.described;
	if (object &&
	    (object->was_refused || subject == RAW_SUBJECT_FLOCK || subject == RAW_SUBJECT_FCNTL))
		status->file_lock_holder = titles_lock_holder(titles, object->lock_holder);
}

static void read_statuses(struct thread_snapshot *snapshot)
{
	struct excerpts slots = { .take = take_return_slot };

	/* The excerpts point at statuses, which must not move. */
	vec_reserve(&snapshot->statuses, snapshot->buffer.count / (sizeof(struct raw_status) +
								   sizeof(struct raw_event)));
	raw_for_each_status(raw, &snapshot->buffer) {
		const struct raw_event *event = raw_status_event(raw);
		const struct raw_identity *task = &event->header.task;

		if (!event->header.kernel_thread)
			processes_keep(snapshot->processes, task);
		if (!add_status(snapshot, &event->header, &raw->account))
			continue;

		struct thread_status *status =
			&snapshot->statuses.items[snapshot->statuses.count - 1];

		add_names(&snapshot->intake->titles, event, status);
		if (!event->status.open_call.start_ns)
			continue;
		status->open_call = event->status.open_call;
		status->trampoline = event->status.trampoline;
		if (!ARCH_HAS_LINK_REGISTER)
			excerpts_ask(&slots, (struct excerpt){ .pid = task->pid,
							       .tid = task->tid,
							       .address = status->open_call.sp,
							       .size = sizeof(uint64_t),
							       .subject = status });
	}
	excerpts_finish(&slots);
}

/* A wait that ended before the cut must be in the thread table before the checkpoint is. */
static void await_events_in_flight(struct thread_snapshot *snapshot)
{
	enum {
		ATTEMPTS = 1000,
		PAUSE_US = 100
	};
	struct programs *programs = snapshot->programs;

	for (int cpu = 0, attempt = 0; cpu < programs_cpu_count(programs) && attempt < ATTEMPTS;
	     attempt++) {
		const struct raw_cpu *cpus = programs_read_cpus(programs);

		while (cpu < programs_cpu_count(programs) &&
		       (!cpus[cpu].emitting_ns ||
			cpus[cpu].emitting_ns >= snapshot->intake->cut_ns))
			cpu++;
		if (cpu < programs_cpu_count(programs))
			usleep(PAUSE_US);
	}
}

/* What came after the cut tells of the threads that the iterator was too late for. */
static void learn_from_later_events(struct thread_snapshot *snapshot)
{
	uint64_t cut_ns = snapshot->intake->cut_ns;
	struct map listed = { 0 };

	vec_for_each(status, &snapshot->statuses)
		map_put(&listed, status->header.task.serial, 1);
	vec_for_each(later, &snapshot->intake->held) {
		const struct raw_header *header = &later->header;

		if (header->kind == RAW_EXIT && later->exit->cut_ns == cut_ns &&
		    !map_get(&listed, header->task.serial)) {
			add_status(snapshot, header, &later->exit->at_cut);
		} else if ((header->kind == RAW_WAIT || header->kind == RAW_SHORT_WAIT) &&
			   decoded_event_wait_start_ns(later) < cut_ns) {
			open_waits_learn(&snapshot->open_waits, later);
		}
	}
	map_deinit(&listed);
}

struct error *thread_snapshot_take(struct thread_snapshot *snapshot)
{
	struct programs *programs = snapshot->programs;
	struct open_waits *waits = &snapshot->open_waits;

	snapshot->statuses.count = 0;
	programs_control(programs)->describing_again = waits->any_put_off;
	TRY(programs_iterate(programs, false, &snapshot->buffer));
	/* Brings the address spaces up to date for the stacks about to be read. */
	intake_drain(snapshot->intake);
	read_titles(snapshot);
	read_statuses(snapshot);
	open_waits_describe(waits, &snapshot->buffer);
	open_waits_read_owners(waits, &snapshot->statuses);
	if (waits->any_unconfirmed) {
		TRY(programs_iterate(programs, true, &snapshot->buffer));
		open_waits_confirm(waits, &snapshot->statuses, &snapshot->buffer);
	}
	await_events_in_flight(snapshot);
	intake_drain_all(snapshot->intake);
	learn_from_later_events(snapshot);
	open_waits_attach_causes(waits, &snapshot->statuses);
	return NULL;
}

static bool has_everyone(const struct thread_snapshot *snapshot)
{
	const struct thread_table *threads = snapshot->threads;
	size_t found = 0;

	vec_for_each(status, &snapshot->statuses)
		found += thread_table_has(threads, status->header.task.serial);
	return found >= threads->by_serial.count;
}

struct error *thread_snapshot_take_last(struct thread_snapshot *snapshot)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + 2 * NS_PER_S;

	for (unsigned pause_us = 500;; pause_us *= 2) {
		TRY(thread_snapshot_take(snapshot));
		if (has_everyone(snapshot) || clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return NULL;
		usleep(pause_us);
	}
}
