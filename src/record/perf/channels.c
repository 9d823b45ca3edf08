#include "record/perf/channels.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/heap.h"
#include "base/units.h"
#include "record/perf/spiller.h"

enum {
	/* All rings together may spill this many times their size. */
	SPILL_FACTOR = 4,
};

struct cpu_channel {
	struct channel channel;
	uint64_t unplugged_losses; /* as last seen */
};

/* A ring's place in the merge. */
struct cursor {
	uint64_t time_ns; /* of its oldest record */
	int cpu;
	enum channel_ring ring;
};

struct channels {
	const struct target_options *target;
	struct sampling *sampling;
	struct programs *programs;
	struct channel_layout layout;
	int epoll_fd;
	bool sampling_on;
	struct spiller spiller;
	VEC(struct cpu_channel) cpus;
	VEC(struct cursor) heap;
	uint64_t bytes_read;
	uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

static struct channel *channel_of(struct channels *channels, int cpu)
{
	while (channels->cpus.count <= (size_t)cpu)
		vec_add(&channels->cpus);
	return &channels->cpus.items[cpu].channel;
}

static bool is_sampled(struct channels *channels, int cpu)
{
	return channel_is_open(channel_of(channels, cpu)) &&
	       (!channels->target->some_cpus || cpus_has(&channels->target->cpus, cpu));
}

static struct error *open_cpu(struct channels *channels, int cpu)
{
	struct channel *channel = channel_of(channels, cpu);

	TRY(channel_open(channel, &channels->layout, cpu));
	for (int ring = 0; ring < CHANNEL_RINGS; ring++) {
		struct epoll_event readable = { .events = EPOLLIN | EPOLLET,
						.data.ptr = ring == CHANNEL_SIDEBAND ? channels
										     : NULL };

		if (epoll_ctl(channels->epoll_fd, EPOLL_CTL_ADD, channel->rings[ring].fd,
			      &readable))
			return error_os(errno, "cannot watch a ring");
	}
	return NULL;
}

static void close_cpu(struct channels *channels, int cpu)
{
	if (channels->programs && is_sampled(channels, cpu))
		sampling_close_cpu(channels->sampling, cpu);
	channel_close(channel_of(channels, cpu));
}

static struct error *connect_cpu(struct channels *channels, int cpu)
{
	const struct ring *rings = channel_of(channels, cpu)->rings;
	int fds[COUNTERS_MAX];

	TRY(programs_use_rings(channels->programs, cpu, rings[CHANNEL_EVENTS].fd,
			       rings[CHANNEL_STACKS].fd));
	if (!is_sampled(channels, cpu))
		return NULL;
	TRY(sampling_open_cpu(channels->sampling, cpu, fds));
	/* In the same ring, a group's values lie right after the sample that they belong to. */
	if (ioctl(fds[0], PERF_EVENT_IOC_SET_OUTPUT, rings[CHANNEL_EVENTS].fd))
		return error_os(errno, "cannot send CPU %d's samples to its ring", cpu);
	TRY(programs_filter_samples(channels->programs, cpu, fds,
				    sampling_event_count(channels->sampling)));
	if (channels->sampling_on)
		sampling_enable_cpu(channels->sampling, cpu);
	return NULL;
}

static struct error *open_all(struct channels *channels, const struct cpus *online)
{
	for (int cpu = -1; (cpu = cpus_next(online, cpu)) >= 0;)
		TRY(open_cpu(channels, cpu));
	return NULL;
}

static void close_all(struct channels *channels)
{
	for (size_t cpu = 0; cpu < channels->cpus.count; cpu++)
		close_cpu(channels, (int)cpu);
}

struct error *channels_open(const struct recorder_options *options, size_t thread_count,
			    struct sampling *sampling, int epoll_fd, struct channels **out)
{
	enum {
		SMALLEST_CHOSEN_RING = 128 << 10
	};
	struct channels *channels = *out = xcalloc(1, sizeof(*channels));
	struct ring_options rings = options->rings;
	struct cpus online;
	size_t count = 0;

	channels->target = &options->target;
	channels->sampling = sampling;
	channels->epoll_fd = epoll_fd;
	TRY(cpus_read_online(&online));
	for (int cpu = -1; (cpu = cpus_next(&online, cpu)) >= 0;)
		count++;
	for (;;) {
		TRY(channel_layout_init(&channels->layout, &rings, count, thread_count,
					options->stack_bytes));

		struct error *error = open_all(channels, &online);

		/* A size that the user did not ask for gives way to the limit on locked memory. */
		rings.size = channels->layout.sizes[CHANNEL_EVENTS] / 2;
		if (!error || error->errnum != EPERM || options->rings.size ||
		    rings.size < SMALLEST_CHOSEN_RING)
			return error;
		error_destroy(error);
		close_all(channels);
	}
}

void channels_destroy(struct channels *channels)
{
	if (!channels)
		return;
	spiller_stop(&channels->spiller);
	close_all(channels);
	vec_deinit(&channels->cpus);
	vec_deinit(&channels->heap);
	free(channels);
}

static void spill_rings(void *context)
{
	struct channels *channels = context;
	size_t room = 0;

	vec_for_each(cpu, &channels->cpus) {
		for (int ring = 0; ring < CHANNEL_RINGS; ring++)
			room += SPILL_FACTOR * cpu->channel.rings[ring].size -
				ring_spilled_bytes(&cpu->channel.rings[ring]);
	}
	/* Below zero after a CPU has gone. */
	if ((ssize_t)room <= 0)
		return;
	vec_for_each(cpu, &channels->cpus) {
		for (int ring = 0; ring < CHANNEL_RINGS; ring++)
			room -= ring_spill(&cpu->channel.rings[ring], room);
	}
}

void channels_set_waiting(struct channels *channels, bool waiting)
{
	spiller_switch(&channels->spiller, !waiting);
}

struct error *channels_connect(struct channels *channels, struct programs *programs)
{
	channels->programs = programs;
	for (size_t cpu = 0; cpu < channels->cpus.count; cpu++)
		if (channel_is_open(channel_of(channels, (int)cpu)))
			TRY(connect_cpu(channels, (int)cpu));
	return spiller_start(&channels->spiller, spill_rings, channels);
}

static uint64_t switch_sampling(struct channels *channels, bool on)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);

	channels->sampling_on = on;
	for (size_t cpu = 0; cpu < channels->cpus.count; cpu++)
		if (is_sampled(channels, (int)cpu))
			(on ? sampling_enable_cpu : sampling_disable_cpu)(channels->sampling,
									  (int)cpu);
	return clock_ns(CLOCK_MONOTONIC) - began_ns;
}

void channels_vary_sampling(struct channels *channels)
{
	uint64_t period_ns = sampling_vary_rate(channels->sampling, clock_ns(CLOCK_MONOTONIC));

	if (period_ns)
		programs_control(channels->programs)->clock_period_ns = period_ns;
}

uint64_t channels_start_sampling(struct channels *channels)
{
	channels_vary_sampling(channels);
	return switch_sampling(channels, true);
}

uint64_t channels_stop_sampling(struct channels *channels)
{
	return switch_sampling(channels, false);
}

static struct error *follow_hotplug(struct channels *channels)
{
	const struct raw_cpu *counts = programs_read_cpus(channels->programs);
	struct cpus online;

	TRY(cpus_read_online(&online));
	for (int cpu = 0; cpu < programs_cpu_count(channels->programs); cpu++) {
		bool is_open = channel_is_open(channel_of(channels, cpu));
		uint64_t *losses = &channels->cpus.items[cpu].unplugged_losses;
		/* Going offline ends a CPU's events for good, even if it is back by now. */
		bool was_away = counts[cpu].lost[RAW_LOST_NO_RING] != *losses;

		if (is_open == cpus_has(&online, cpu) && !was_away)
			continue;
		close_cpu(channels, cpu);

		struct error *error = NULL;

		if (cpus_has(&online, cpu))
			error = open_cpu(channels, cpu) ?: connect_cpu(channels, cpu);
		if (error && error->errnum != ENODEV)
			return error;
		if (error)
			close_cpu(channels, cpu);
		error_destroy(error);
		counts = programs_read_cpus(channels->programs);
		*losses = counts[cpu].lost[RAW_LOST_NO_RING];
	}
	return NULL;
}

struct error *channels_follow_hotplug(struct channels *channels)
{
	spiller_lock(&channels->spiller);

	struct error *error = follow_hotplug(channels);

	spiller_unlock(&channels->spiller);
	return error;
}

static uint64_t word_at(const void *address)
{
	uint64_t word;

	memcpy(&word, address, sizeof(word));
	return word;
}

static bool is_from_programs(const struct channel *channel, const struct perf_event_header *record)
{
	return channel_payload_size(record) >= sizeof(uint64_t) &&
	       word_at(record + 1) == channel->output_id;
}

/* Sets the cursor's time, and says whether the ring has a record up to the horizon. */
static bool advance(struct channels *channels, struct cursor *cursor, uint64_t horizon_ns)
{
	struct channel *channel = &channels->cpus.items[cursor->cpu].channel;
	const struct perf_event_header *record = ring_peek(&channel->rings[cursor->ring], 0);

	if (!record)
		return false;
	if (cursor->ring == CHANNEL_SIDEBAND)
		cursor->time_ns = word_at((const char *)record + record->size - sizeof(uint64_t));
	else if (is_from_programs(channel, record))
		cursor->time_ns = word_at(channel_payload(record));
	return cursor->time_ns <= horizon_ns;
}

static const struct group_values *group_after(struct channel *channel, size_t skip,
					      struct group_values *group)
{
	const struct perf_event_header *next = ring_peek(&channel->rings[CHANNEL_EVENTS], skip);

	if (!next || next->type != PERF_RECORD_SAMPLE || is_from_programs(channel, next))
		return NULL;

	const uint64_t *words = (const uint64_t *)(next + 1); /* id, count, then the values */

	size_t count = next->size / sizeof(*words) - 1;

	if (count < 4 || words[1] > MIN(count - 4, RAW_COUNTERS_MAX))
		return NULL;
	memcpy(group->values, &words[2], (2 + words[1]) * sizeof(*words));
	return group;
}

/* A reader may take seconds, so it gets a copy, and the rings can be spilled meanwhile. */
static void deliver_event(struct channels *channels, struct channel *channel,
			  const struct perf_event_header *record,
			  const struct channels_reader *reader)
{
	size_t size = channel_payload_size(record);
	const struct raw_event *event = (const void *)channels->aligned;
	const struct stack_bytes *stack = NULL;
	const struct group_values *values = NULL;
	struct group_values group;

	memcpy(channels->aligned, channel_payload(record), size);
	if (!raw_is_well_formed(&event->header, size, channel->stack_bytes))
		return;
	if (event->header.kind <= RAW_SAMPLE && event->user_stack == RAW_USER_COPIED)
		stack = channel_take_stack(channel, event);
	if (event->header.kind == RAW_SAMPLE)
		values = group_after(channel, record->size, &group);
	spiller_unlock(&channels->spiller);
	reader->event(reader->context, &event->header, stack, values);
	spiller_lock(&channels->spiller);
}

static void deliver_sideband(struct channels *channels, const struct cursor *cursor,
			     const struct perf_event_header *record,
			     const struct channels_reader *reader)
{
	record = memcpy(channels->aligned, record, record->size);
	spiller_unlock(&channels->spiller);
	reader->sideband(reader->context, record, cursor->time_ns, cursor->cpu);
	spiller_lock(&channels->spiller);
}

static void deliver(struct channels *channels, const struct cursor *cursor,
		    const struct channels_reader *reader)
{
	struct channel *channel = &channels->cpus.items[cursor->cpu].channel;
	struct ring *ring = &channel->rings[cursor->ring];
	const struct perf_event_header *record = ring_peek(ring, 0);
	size_t size = record->size;

	if (cursor->ring == CHANNEL_EVENTS && is_from_programs(channel, record))
		deliver_event(channels, channel, record, reader);
	/* The programs count what they could not put into their own rings. */
	else if (cursor->ring == CHANNEL_SIDEBAND || record->type != PERF_RECORD_LOST)
		deliver_sideband(channels, cursor, record, reader);
	ring_consume(ring, size);
}

static bool is_earlier(const struct cursor *a, const struct cursor *b)
{
	return a->time_ns < b->time_ns;
}

static void deliver_in_order(struct channels *channels, uint64_t horizon_ns,
			     const struct channels_reader *reader)
{
	struct cursor *first = channels->heap.items;

	heap_build(&channels->heap, is_earlier);
	while (channels->heap.count) {
		deliver(channels, first, reader);
		if (!advance(channels, first, horizon_ns))
			*first = first[--channels->heap.count];
		heap_sift_down(&channels->heap, 0, is_earlier);
	}
}

static uint64_t bytes_consumed(const struct channels *channels)
{
	uint64_t bytes = 0;

	for (size_t cpu = 0; cpu < channels->cpus.count; cpu++)
		for (int ring = 0; ring < CHANNEL_RINGS; ring++)
			bytes += channels->cpus.items[cpu].channel.rings[ring].tail;
	return bytes;
}

static unsigned percent_full(struct ring *ring)
{
	return ring->size ? 100 * ring_refresh(ring) / ring->size : 0;
}

unsigned channels_fullest_percent(struct channels *channels)
{
	unsigned fullest = 0;

	vec_for_each(cpu, &channels->cpus) {
		unsigned events = percent_full(&cpu->channel.rings[CHANNEL_EVENTS]);
		unsigned stacks = percent_full(&cpu->channel.rings[CHANNEL_STACKS]);

		fullest = MAX(fullest, MAX(events, stacks));
	}
	return fullest;
}

/* The horizon is read before the rings' heads. Whatever caused an event up to it, such as the
 * mapping of its code or its wake-up, was in a ring before the event happened, and is seen too. */
void channels_drain(struct channels *channels, const struct channels_reader *reader)
{
	uint64_t horizon_ns = clock_ns(CLOCK_MONOTONIC), bytes_before = bytes_consumed(channels);

	spiller_lock(&channels->spiller);
	channels->heap.count = 0;
	for (size_t cpu = 0; cpu < channels->cpus.count; cpu++) {
		struct ring *rings = channels->cpus.items[cpu].channel.rings;
		struct cursor events = { .cpu = (int)cpu, .ring = CHANNEL_EVENTS };
		struct cursor sideband = { .cpu = (int)cpu, .ring = CHANNEL_SIDEBAND };

		ring_refresh(&rings[CHANNEL_EVENTS]);
		/* After the events, so that each of them has its chunks. */
		ring_refresh(&rings[CHANNEL_STACKS]);
		ring_refresh(&rings[CHANNEL_SIDEBAND]);
		if (advance(channels, &events, horizon_ns))
			vec_push(&channels->heap, events);
		if (advance(channels, &sideband, horizon_ns))
			vec_push(&channels->heap, sideband);
	}
	deliver_in_order(channels, horizon_ns, reader);
	vec_for_each(cpu, &channels->cpus)
		channel_sweep_stacks(&cpu->channel, horizon_ns);
	spiller_unlock(&channels->spiller);
	channels->bytes_read += bytes_consumed(channels) - bytes_before;
}

uint64_t channels_bytes_read(const struct channels *channels)
{
	return channels->bytes_read;
}

struct cpus channels_cpus(const struct channels *channels)
{
	struct cpus open = { 0 };

	for (size_t cpu = 0; cpu < channels->cpus.count; cpu++)
		if (channel_is_open(&channels->cpus.items[cpu].channel))
			cpus_add(&open, (int)cpu);
	return open;
}

const struct channel_layout *channels_layout(const struct channels *channels)
{
	return &channels->layout;
}
