#include "record/threads/census.h"

#include <errno.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/process/excerpts.h"
#include "stacks/unwind/arch.h"

void census_init(struct census *census, struct intake *intake)
{
	*census = (struct census){ intake, .open_waits.intake = intake };
}

void census_deinit(struct census *census)
{
	open_waits_deinit(&census->open_waits);
	vec_deinit(&census->buffer);
	vec_deinit(&census->statuses);
}

static bool add_status(struct census *census, const struct raw_header *header,
		       const struct raw_account *account)
{
	const __u64 *totals_ns = account->totals_ns;
	struct thread_status status = { *header, .account = *account };

	/* Born since, or caught in the middle of a switch: the next checkpoint has it. */
	if (account->since_ns >= census->intake->cut_ns || account->state > RAW_BLOCKED ||
	    totals_ns[0] + totals_ns[1] + totals_ns[2] !=
		    account->since_ns - header->task.entered_ns)
		return false;
	status.header.kind = RAW_STATUS;
	vec_push(&census->statuses, status);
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

static void read_statuses(struct census *census)
{
	struct excerpts slots = { .take = take_return_slot };

	/* The excerpts point at statuses, which must not move. */
	vec_reserve(&census->statuses,
		    census->buffer.count / (sizeof(struct raw_status) + sizeof(struct raw_event)));
	raw_for_each_status(raw, &census->buffer) {
		const struct raw_event *event = raw_status_event(raw);
		const struct raw_identity *task = &event->header.task;

		if (!event->header.kernel_thread)
			processes_keep(census->intake->processes, task);
		if (!add_status(census, &event->header, &raw->account) ||
		    !event->status.open_call.start_ns)
			continue;

		struct thread_status *status = &census->statuses.items[census->statuses.count - 1];

		status->open_call = event->status.open_call;
		status->trampoline = event->status.trampoline;
		if (!ARCH_HAS_LINK_REGISTER)
			excerpts_ask(&slots,
				     (struct excerpt){ task->pid, task->tid, status->open_call.sp,
						       sizeof(uint64_t), .subject = status });
	}
	excerpts_finish(&slots);
}

/* A wait that ended before the cut must be in the roster before the checkpoint is. */
static void await_events_in_flight(struct census *census)
{
	enum {
		ATTEMPTS = 1000,
		PAUSE_US = 100
	};
	struct programs *programs = census->intake->programs;

	for (int cpu = 0, attempt = 0; cpu < programs_cpu_count(programs) && attempt < ATTEMPTS;
	     attempt++) {
		const struct raw_cpu *cpus = programs_read_cpus(programs);

		while (cpu < programs_cpu_count(programs) &&
		       (!cpus[cpu].emitting_ns || cpus[cpu].emitting_ns >= census->intake->cut_ns))
			cpu++;
		if (cpu < programs_cpu_count(programs))
			usleep(PAUSE_US);
	}
}

/* What came after the cut tells of the threads that the iterator was too late for. */
static void learn_from_later_events(struct census *census)
{
	uint64_t cut_ns = census->intake->cut_ns;
	struct map listed = { 0 };

	vec_for_each(status, &census->statuses)
		map_put(&listed, status->header.task.serial, 1);
	vec_for_each(later, &census->intake->held) {
		const struct raw_header *header = &later->header;

		if (header->kind == RAW_EXIT && later->exit->cut_ns == cut_ns &&
		    !map_get(&listed, header->task.serial)) {
			add_status(census, header, &later->exit->at_cut);
		} else if ((header->kind == RAW_WAIT || header->kind == RAW_SHORT_WAIT) &&
			   happening_wait_start_ns(later) < cut_ns) {
			open_waits_learn(&census->open_waits, later);
		}
	}
	map_deinit(&listed);
}

struct error *census_take(struct census *census)
{
	struct programs *programs = census->intake->programs;
	struct open_waits *waits = &census->open_waits;

	census->statuses.count = 0;
	programs_control(programs)->describing_again = waits->any_put_off;
	TRY(programs_iterate(programs, false, &census->buffer));
	/* Brings the address spaces up to date for the stacks about to be read. */
	intake_drain(census->intake);
	read_statuses(census);
	open_waits_describe(waits, &census->buffer);
	open_waits_read_owners(waits, &census->statuses);
	if (waits->any_unconfirmed) {
		TRY(programs_iterate(programs, true, &census->buffer));
		open_waits_confirm(waits, &census->statuses, &census->buffer);
	}
	await_events_in_flight(census);
	intake_drain_all(census->intake);
	learn_from_later_events(census);
	open_waits_attach_causes(waits, &census->statuses);
	return NULL;
}

static bool has_everyone(const struct census *census)
{
	const struct roster *roster = census->intake->roster;
	size_t found = 0;

	vec_for_each(status, &census->statuses)
		found += roster_has(roster, status->header.task.serial);
	return found >= roster->by_serial.count;
}

struct error *census_take_last(struct census *census)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + 2 * NS_PER_S;

	for (unsigned pause_us = 500;; pause_us *= 2) {
		TRY(census_take(census));
		if (has_everyone(census) || clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
			return NULL;
		usleep(pause_us);
	}
}
