#include "record/perf/channel.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "record/bpf/kernel_bugs.h"
#include "stacks/elf/bytes.h"
#include "stacks/unwind_stack.h"

enum {
	RING_SIZE_USUAL = 4 << 20,
	RING_SIZE_LEAST_CHOSEN = 512 << 10,
	ALL_EVENT_RINGS_SIZE = 16 << 20, /* shared out, down to the least */
	/* A ring should hold the wake-ups of all threads, since one call can make them all. */
	WAKE_UP_BYTES = 1024,
	GROWTH_FOR_THREADS_MOST = 4,
	RING_SIZE_MOST = 1 << 30,
	/* Half the size of the others within these, so that all three can fit in the 516 KiB that
	 * the kernel lets anyone lock for a CPU. */
	SIDEBAND_RING_SIZE_LEAST = 64 << 10,
	SIDEBAND_RING_SIZE_MOST = 512 << 10,
	/* Low, since the copies go on until the recorder has seen one and taught its rules. */
	STACKS_WATERMARK = 128 << 10,
	/* For the bytes below the stack pointer, and a first and last page in part. */
	STACK_SLACK = 3 * RAW_PAGE,
};

static size_t power_of_two_from(size_t least)
{
	size_t size = sysconf(_SC_PAGESIZE);

	while (size < least)
		size *= 2;
	return size;
}

static struct perf_event_attr software_event(uint64_t config, size_t watermark)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_RAW,
		.watermark = true,
		.wakeup_watermark = watermark,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

/* Each record wakes the recorder: a build deletes a program moments after it ran. */
static struct perf_event_attr sideband_event(void)
{
	struct perf_event_attr attr = software_event(PERF_COUNT_SW_DUMMY, 1);

	attr.sample_type = PERF_SAMPLE_TIME;
	attr.sample_id_all = attr.mmap = attr.mmap2 = true;
	attr.comm = attr.comm_exec = attr.ksymbol = true;
	return attr;
}

/* A record has a file's build id in place of its inode, so it takes a second event to get both. */
static struct perf_event_attr build_id_event(void)
{
	struct perf_event_attr attr = sideband_event();

	attr.comm = attr.comm_exec = attr.ksymbol = false;
	attr.build_id = true;
	return attr;
}

struct error *channel_layout_init(struct channel_layout *layout, const struct ring_options *options,
				  size_t cpu_count, size_t thread_count, size_t stack_bytes)
{
	if (options->size > RING_SIZE_MOST)
		return error_usage("a ring of %s is too large; the most is %s",
				   format_size(options->size).text,
				   format_size(RING_SIZE_MOST).text);

	size_t share = MAX(ALL_EVENT_RINGS_SIZE / cpu_count, RING_SIZE_LEAST_CHOSEN);
	size_t usual = MIN(share, RING_SIZE_USUAL);
	size_t for_threads = MIN(thread_count * WAKE_UP_BYTES, usual * GROWTH_FOR_THREADS_MOST);
	size_t size = power_of_two_from(options->size ?: MAX(usual, for_threads));
	size_t stacks_size =
		MAX(size, power_of_two_from(2UL * (raw_stack_guess(stack_bytes) + STACK_SLACK)));
	size_t sideband_size =
		MIN(MAX(size / 2, SIDEBAND_RING_SIZE_LEAST), SIDEBAND_RING_SIZE_MOST);
	struct perf_event_attr *events = &layout->attrs[CHANNEL_EVENTS];
	struct perf_event_attr *stacks = &layout->attrs[CHANNEL_STACKS];
	struct kernel_identity kernel = kernel_identity_of_host();

	*layout = (struct channel_layout){
		.attrs = { [CHANNEL_EVENTS] = software_event(PERF_COUNT_SW_BPF_OUTPUT, size / 4),
			   [CHANNEL_STACKS] =
				   software_event(PERF_COUNT_SW_BPF_OUTPUT,
						  MIN(STACKS_WATERMARK, stacks_size / 4)),
			   [CHANNEL_SIDEBAND] = sideband_event() },
		.sizes = { [CHANNEL_EVENTS] = size,
			   [CHANNEL_STACKS] = stacks_size,
			   [CHANNEL_SIDEBAND] = sideband_size },
		.stack_bytes =
			RAW_PIECES_MAX * (raw_stack_limit(stack_bytes) + (size_t)STACK_SLACK),
		.asks_build_ids = kernel_bugs_allow_build_ids(&kernel),
	};
	if (options->wake == WAKE_BY_BYTES) {
		/* The kernel would only wake the recorder once the ring had overflowed. */
		if (options->wake_after > size - size / 4)
			return error_usage(
				"a watermark of %s leaves no room in a ring of %s; the most "
				"is %s, or raise -m",
				format_size(options->wake_after).text, format_size(size).text,
				format_size(size - size / 4).text);
		events->wakeup_watermark = stacks->wakeup_watermark = options->wake_after;
	} else if (options->wake == WAKE_BY_EVENTS) {
		events->watermark = stacks->watermark = false;
		events->wakeup_events = options->wake_after;
		stacks->wakeup_events = 0;
	}
	return NULL;
}

static struct error *open_events(struct channel *channel, const struct channel_layout *layout,
				 int cpu)
{
	struct perf_event_attr build_ids = build_id_event();

	/* The kernel serves the newest event first, so this one's record follows the other. */
	if (layout->asks_build_ids)
		TRY(ring_open_event(&build_ids, cpu, &channel->build_ids_fd));
	for (int ring = 0; ring < CHANNEL_RINGS; ring++)
		TRY(ring_open(&channel->rings[ring], &layout->attrs[ring], cpu,
			      layout->sizes[ring]));
	if (layout->asks_build_ids && ioctl(channel->build_ids_fd, PERF_EVENT_IOC_SET_OUTPUT,
					    channel->rings[CHANNEL_SIDEBAND].fd))
		return error_os(errno, "cannot send CPU %d's build ids to its ring", cpu);
	if (ioctl(channel->rings[CHANNEL_EVENTS].fd, PERF_EVENT_IOC_ID, &channel->output_id))
		return error_os(errno, "cannot identify a perf event");
	return NULL;
}

struct error *channel_open(struct channel *channel, const struct channel_layout *layout, int cpu)
{
	struct error *error = open_events(channel, layout, cpu);

	channel->stack_bytes = layout->stack_bytes;
	if (error)
		channel_close(channel);
	return error;
}

void channel_close(struct channel *channel)
{
	if (channel->build_ids_fd > 0)
		close(channel->build_ids_fd);
	for (int ring = 0; ring < CHANNEL_RINGS; ring++)
		ring_close(&channel->rings[ring]);
	for (int context = 0; context < RAW_CONTEXTS; context++)
		free(channel->assemblies[context].buffer);
	memset(channel, 0, sizeof(*channel));
}

struct chunk_head {
	uint64_t time_ns;
	uint32_t distance;
	uint16_t size;
	uint8_t context, is_absent;
	uint64_t nonzero[RAW_PAGE / 8 / 64];
};

_Static_assert(sizeof(struct chunk_head) == offsetof(struct raw_chunk, bytes), "the same head");

static void unpack(const struct chunk_head *head, struct bytes packed, uint8_t *place)
{
	uint64_t words[RAW_PAGE / 8] = { 0 };
	size_t taken = 0;

	for (size_t group = 0; group * 8 * 64 < head->size; group++)
		for (uint64_t rest = head->nonzero[group]; rest; rest &= rest - 1)
			words[group * 64 + __builtin_ctzll(rest)] =
				bytes_number(packed, 8 * taken++, 8);
	memcpy(place, words, head->size);
}

static void assemble(struct channel *channel, const struct chunk_head *head, struct bytes packed)
{
	struct assembly *assembly = &channel->assemblies[head->context];

	if (!assembly->buffer) {
		assembly->buffer = xcalloc(1, channel->stack_bytes);
		assembly->stack.end = assembly->buffer + channel->stack_bytes;
	}
	if (assembly->time_ns != head->time_ns) {
		assembly->time_ns = head->time_ns;
		assembly->chunks = 0;
	}

	uint8_t *place = assembly->stack.end - head->distance;

	if (head->distance > assembly->reach) {
		memset(place, STACK_ABSENT_BYTE, head->distance - assembly->reach);
		assembly->reach = head->distance;
	}
	if (head->is_absent)
		memset(place, STACK_ABSENT_BYTE, head->size);
	else
		unpack(head, packed, place);
	assembly->chunks++;
}

static bool assemble_next(struct channel *channel, uint64_t until_ns)
{
	struct ring *ring = &channel->rings[CHANNEL_STACKS];
	const struct perf_event_header *record = ring_peek(ring, 0);

	if (!record)
		return false;
	if (channel_payload_size(record) >= sizeof(struct chunk_head)) {
		const uint8_t *payload = channel_payload(record);
		struct chunk_head head;

		memcpy(&head, payload, sizeof(head));
		if (head.time_ns > until_ns)
			return false;
		if (head.context < RAW_CONTEXTS && head.size <= RAW_PAGE &&
		    head.size <= head.distance && head.distance <= channel->stack_bytes)
			assemble(channel, &head,
				 (struct bytes){ .data = payload + sizeof(head),
						 .size = channel_payload_size(record) -
							 sizeof(head) });
	}
	ring_consume(ring, record->size);
	return true;
}

/* What a program writes while it interrupts another's write shows only once that one is through. */
static bool await_chunk(struct channel *channel)
{
	enum {
		ATTEMPTS = 100,
		PAUSE_US = 100
	};

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (ring_refresh(&channel->rings[CHANNEL_STACKS]))
			return assemble_next(channel, UINT64_MAX);
		usleep(PAUSE_US);
	}
	return false;
}

const struct stack_bytes *channel_take_stack(struct channel *channel, const struct raw_event *event)
{
	const struct raw_copy *copy = raw_user_stack(event);
	struct assembly *assembly = &channel->assemblies[event->context];

	if (!copy->chunks)
		return NULL;
	/* Chunks of a program that interrupted this one may lie between its own. */
	while (assembly->time_ns != event->header.time_ns || assembly->chunks < copy->chunks)
		if (assembly->time_ns > event->header.time_ns ||
		    !(assemble_next(channel, UINT64_MAX) || await_chunk(channel)))
			return NULL;
	return &assembly->stack;
}

void channel_sweep_stacks(struct channel *channel, uint64_t until_ns)
{
	while (assemble_next(channel, until_ns))
		;
}
