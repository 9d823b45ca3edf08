#include "record/threads/sampled_waits.h"

#include <sys/param.h>

void sampled_waits_clear(struct sampled_waits *waits)
{
	map_for_each(slot, &waits->by_serial)
		free(slot->pointer);
	map_deinit(&waits->by_serial);
}

struct sampled_wait *sampled_waits_find(const struct sampled_waits *waits, uint32_t serial)
{
	return map_get_pointer(&waits->by_serial, serial);
}

void sampled_waits_begin(struct sampled_waits *waits, const struct raw_header *header,
			 const struct raw_account *account)
{
	struct sampled_wait *wait =
		sampled_waits_find(waits, header->task.serial) ?: xcalloc(1, sizeof(*wait));
	/* The first pass stands for nothing before the wait itself. */
	uint64_t from_ns = MIN(waits->pass_ns ?: UINT64_MAX, account->since_ns);

	*wait = (struct sampled_wait){ .account = *account,
				       .from_ns = from_ns,
				       .threshold_ns = waits->threshold_ns,
				       .stride = waits->stride,
				       .cpu = header->cpu };
	map_put_pointer(&waits->by_serial, header->task.serial, wait);
}

void sampled_waits_end_pass(struct sampled_waits *waits, uint64_t pass_ns)
{
	waits->earlier_pass_ns = waits->pass_ns;
	waits->pass_ns = pass_ns;
}

static struct decoded_event whole_event(const struct sampled_wait *wait,
					const struct raw_header *header,
					const struct raw_wait_end *end)
{
	const struct raw_account *start = &wait->account;
	uint64_t length_ns = MAX(end->time_ns, start->since_ns + 1) - start->since_ns;
	struct decoded_event event = { .header = *header,
				       .label = wait->label,
				       .is_from_pass = true };
	struct raw_wait *raw = &event.wait.raw;

	event.header.time_ns = start->since_ns + length_ns;
	event.header.cpu = wait->cpu;
	event.wait.cause = wait->cause;
	raw->flags = start->flags;
	raw->runnable_ns =
		start->state == RAW_RUNNABLE ? length_ns : MIN(end->runnable_ns, length_ns);
	raw->blocked_ns = length_ns - raw->runnable_ns;
	memcpy(raw->totals_ns, start->totals_ns, sizeof(raw->totals_ns));
	raw->totals_ns[RAW_BLOCKED] += raw->blocked_ns;
	raw->totals_ns[RAW_RUNNABLE] += raw->runnable_ns;
	return event;
}

/* For the time after a wait was last seen. It has no length of its own. */
static struct decoded_event tail_event(struct decoded_event event)
{
	struct raw_wait *raw = &event.wait.raw;

	event.header.time_ns++;
	raw->runnable_ns = raw->runnable_ns > 0;
	raw->blocked_ns = !raw->runnable_ns;
	return event;
}

size_t sampled_waits_end(struct sampled_waits *waits, const struct raw_header *header,
			 const struct raw_wait_end *end, struct decoded_event events[2])
{
	AUTO_FREE struct sampled_wait *wait = sampled_waits_find(waits, header->task.serial);

	if (!wait)
		return 0;
	map_remove(&waits->by_serial, header->task.serial);

	/* An exit is drained only after the next pass, which no longer saw the thread. */
	uint64_t pass_ns =
		header->time_ns < waits->pass_ns ? waits->earlier_pass_ns : waits->pass_ns;
	uint64_t weight_ns = MAX(pass_ns, wait->from_ns) - wait->from_ns;
	/* By what was seen, since choosing by the true end would favour some waits. */
	uint64_t seen_ns = MAX(pass_ns, wait->account.since_ns) - wait->account.since_ns;
	uint64_t seen_over_ns = header->time_ns;
	size_t count = 0;

	events[0] = whole_event(wait, header, end);
	if (seen_ns >= MIN(wait->threshold_ns, waits->threshold_ns)) {
		events[count++].header.kind = RAW_WAIT;
		events[1] = tail_event(events[0]);
		weight_ns =
			end->is_exact ? 0 : (MAX(seen_over_ns, end->time_ns) - end->time_ns) / 2;
	}
	if (!weight_ns)
		return count;
	events[count].header.kind = RAW_SHORT_WAIT;
	events[count].wait.raw.weight_ns = weight_ns * wait->stride;
	return count + 1;
}

void sampled_waits_migrate(struct sampled_waits *waits, const struct migration *migration)
{
	map_for_each(slot, &waits->by_serial) {
		struct sampled_wait *wait = slot->pointer;

		migrate_cause(migration, &wait->cause);
		migrate_string(migration, &wait->label);
	}
}
