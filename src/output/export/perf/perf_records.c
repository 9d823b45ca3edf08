#include "output/export/perf/perf_records.h"

#include <limits.h>
#include <sys/mman.h>

#include "analysis/scan/keyed.h"

#define KERNEL_START 0xffffffff81000000ULL
/* Where no kernel has code: perf widens the kernel's mapping to the symbols of its own, and those
 * would win over ours. */
#define SYMBOLS_START 0xffff700000000000ULL

enum {
	KERNEL_BYTES = 4096,
	SYMBOL_BYTES = 16,
	NAME_BYTES_MAX = 511,
	BUILD_ID_BYTES_MAX = 20,
	/* Context markers included. A record's size has 16 bits. */
	CHAIN_ENTRIES_MAX = 8000,
	KEPT_ENTRIES_MAX = 1 << 22,
	SAMPLES_PER_ROUND = 4096,
};

struct writer {
	const struct perf_records *records;
	struct perf_stream *stream;
	const struct sample *sample; /* being written: it also dates the records before it */
	perf_bytes body;
	struct string_table symbols;
	struct map frame_symbols; /* frame_id -> address */
	struct map mapped;        /* pid and module_id */
	struct map comms;         /* thread_index -> string_id plus 1 */
	/* The chains built so far, side by side: the nth lies between the nth end and the next.
	 * Each process has its own, since building one writes the mappings that it needs. */
	VEC(uint64_t) chain;
	VEC(size_t) chain_ends;
	struct key_index chain_keys;
	size_t chain_number; /* of the sample */
	uint64_t chain_context;
};

static const struct export_thread *thread_of(const struct writer *writer)
{
	return &writer->records->threads.items[writer->sample->thread];
}

static void add_ids(struct writer *writer)
{
	perf_bytes_add_u32(&writer->body, thread_of(writer)->pid);
	perf_bytes_add_u32(&writer->body, thread_of(writer)->tid);
}

static void add_ids_time_and_cpu(struct writer *writer)
{
	add_ids(writer);
	perf_bytes_add_u64(&writer->body, writer->sample->time_ns);
	perf_bytes_add_u32(&writer->body, writer->sample->cpu);
	perf_bytes_add_u32(&writer->body, 0);
}

/* With the trailer of sample_id_all. */
static void put_side_record(struct writer *writer, uint32_t type, uint16_t misc)
{
	add_ids_time_and_cpu(writer);
	perf_bytes_add_u64(&writer->body, PERF_ID_CPU_CLOCK);
	perf_stream_put(writer->stream, type, misc, &writer->body);
}

/* Without it perf warns of hidden kernel addresses. No sample lies in it. */
static void put_kernel_mapping(struct writer *writer)
{
	perf_bytes_add_u32(&writer->body, UINT32_MAX);
	perf_bytes_add_u32(&writer->body, 0);
	perf_bytes_add_u64(&writer->body, KERNEL_START);
	perf_bytes_add_u64(&writer->body, KERNEL_BYTES);
	perf_bytes_add_u64(&writer->body, KERNEL_START);
	perf_bytes_add_text(&writer->body, "[kernel.kallsyms]_text", NAME_BYTES_MAX);
	put_side_record(writer, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
}

static void put_comm_if_new(struct writer *writer)
{
	const struct sample *sample = writer->sample;

	if (map_get(&writer->comms, sample->thread) == sample->comm + 1ULL)
		return;

	const char *comm = export_comm(writer->records->labels, sample->thread, sample->comm);

	map_put(&writer->comms, sample->thread, sample->comm + 1ULL);
	add_ids(writer);
	perf_bytes_add_text(&writer->body, comm, NAME_BYTES_MAX);
	put_side_record(writer, PERF_RECORD_COMM, 0);
}

/* Returns whether there is one. The field is otherwise a device and an inode, left at 0. */
static bool add_build_id(perf_bytes *body, const char *hex)
{
	struct {
		uint8_t size, reserved[3], bytes[BUILD_ID_BYTES_MAX];
	} field = { 0 };

	for (; field.size < BUILD_ID_BYTES_MAX && hex[0] && hex[1]; hex += 2)
		field.bytes[field.size++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	perf_bytes_add(body, &field, sizeof(field));
	return field.size;
}

static void put_mapping_if_new(struct writer *writer, module_id id)
{
	const struct catalog *catalog = writer->records->recording->catalog;
	const struct module *module = catalog_module(catalog, id);
	uint64_t key = (uint64_t)thread_of(writer)->pid << 32 | id;
	uint16_t misc = PERF_RECORD_MISC_USER;

	if (map_get(&writer->mapped, key))
		return;
	map_put(&writer->mapped, key, true);
	add_ids(writer);
	perf_bytes_add_u64(&writer->body, writer->records->layout[id].start);
	perf_bytes_add_u64(&writer->body, writer->records->layout[id].size);
	perf_bytes_add_u64(&writer->body, 0);
	if (add_build_id(&writer->body, catalog_string(catalog, module->build_id)))
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	perf_bytes_add_u32(&writer->body, PROT_READ | PROT_EXEC);
	perf_bytes_add_u32(&writer->body, MAP_PRIVATE);
	perf_bytes_add_text(&writer->body, catalog_string(catalog, module->path), PATH_MAX - 1);
	put_side_record(writer, PERF_RECORD_MMAP2, misc);
}

static uint64_t symbol_address(struct writer *writer, const char *name)
{
	size_t known = writer->symbols.texts.count;
	uint64_t index = string_table_add(&writer->symbols, name);
	uint64_t address = SYMBOLS_START + index * SYMBOL_BYTES;
	const uint16_t type_and_flags[] = { PERF_RECORD_KSYMBOL_TYPE_OOL, 0 };

	if (index < known)
		return address;
	perf_bytes_add_u64(&writer->body, address);
	perf_bytes_add_u32(&writer->body, SYMBOL_BYTES);
	perf_bytes_add(&writer->body, type_and_flags, sizeof(type_and_flags));
	perf_bytes_add_text(&writer->body, name, NAME_BYTES_MAX);
	put_side_record(writer, PERF_RECORD_KSYMBOL, 0);
	return address;
}

/* Of the one being built. */
static size_t chain_length(const struct writer *writer)
{
	return writer->chain.count - writer->chain_ends.items[writer->chain_ends.count - 1];
}

static void chain_add(struct writer *writer, uint64_t context, uint64_t address)
{
	if (!chain_length(writer) || context != writer->chain_context)
		vec_push(&writer->chain, context);
	writer->chain_context = context;
	vec_push(&writer->chain, address);
}

static void chain_add_frame(struct writer *writer, frame_id id)
{
	const struct perf_records *records = writer->records;
	const struct catalog *catalog = records->recording->catalog;
	const struct frame *frame = catalog_frame(catalog, id);
	uint64_t address = module_layout_address(records->layout, frame);

	if (address)
		put_mapping_if_new(writer, frame->module);
	if (address && records->perf_has_binary[frame->module]) {
		/* perf finds the inlined functions from the address. */
		if (!frame->inlined)
			chain_add(writer, PERF_CONTEXT_USER, address);
		return;
	}
	if (!map_get(&writer->frame_symbols, id))
		map_put(&writer->frame_symbols, id,
			symbol_address(writer, catalog_string(catalog, frame->name)));
	chain_add(writer, PERF_CONTEXT_KERNEL, map_get(&writer->frame_symbols, id));
}

static void build_chain(struct writer *writer)
{
	const struct catalog *catalog = writer->records->recording->catalog;
	const struct sample *sample = writer->sample;
	stack_id stack = sample->stack;

	if (sample->state != STATE_ON_CPU) {
		const char *state =
			labels_state(writer->records->labels, sample->state, sample->reason);

		chain_add(writer, PERF_CONTEXT_KERNEL, symbol_address(writer, state));
	}
	for (; stack && chain_length(writer) < CHAIN_ENTRIES_MAX;
	     stack = catalog_stack(catalog, stack).caller)
		chain_add_frame(writer, catalog_stack(catalog, stack).frame);
	if (stack || !chain_length(writer))
		chain_add(writer, PERF_CONTEXT_KERNEL, symbol_address(writer, MARKER_TRUNCATED));
}

static void forget_chains(struct writer *writer)
{
	key_index_deinit(&writer->chain_keys);
	writer->chain.count = writer->chain_ends.count = 0;
	vec_push(&writer->chain_ends, 0);
}

static void find_chain(struct writer *writer)
{
	const struct sample *sample = writer->sample;

	if (!writer->chain_ends.count || writer->chain.count > KEPT_ENTRIES_MAX)
		forget_chains(writer);
	writer->chain_number = key_index_number(&writer->chain_keys,
						key_of_two(thread_of(writer)->pid, sample->stack),
						key_of_two(sample->state, sample->reason));
	if (writer->chain_number + 1 < writer->chain_ends.count)
		return;
	build_chain(writer);
	vec_push(&writer->chain_ends, writer->chain.count);
}

static void put_sample_record(struct writer *writer, uint64_t event_id, uint64_t period)
{
	const size_t *bounds = &writer->chain_ends.items[writer->chain_number];
	const uint64_t *chain = writer->chain.items + bounds[0];
	size_t length = bounds[1] - bounds[0];

	if (!event_id || !period)
		return;
	perf_bytes_add_u64(&writer->body, event_id);
	perf_bytes_add_u64(&writer->body, chain[1]);
	add_ids_time_and_cpu(writer);
	perf_bytes_add_u64(&writer->body, period);
	perf_bytes_add_u64(&writer->body, length);
	perf_bytes_add(&writer->body, chain, length * sizeof(*chain));
	perf_stream_put(writer->stream, PERF_RECORD_SAMPLE,
			chain[0] == PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER
						      : PERF_RECORD_MISC_KERNEL,
			&writer->body);
}

static void put_sample(struct writer *writer)
{
	const struct perf_records *records = writer->records;
	const struct sample *sample = writer->sample;

	put_comm_if_new(writer);
	find_chain(writer);
	put_sample_record(writer,
			  sample->state == STATE_ON_CPU ? PERF_ID_CPU_CLOCK : PERF_ID_OFFCPU_TIME,
			  sample->weight_ns);
	for (uint32_t i = 0; sample->counters && i < records->recording->counter_count; i++)
		put_sample_record(writer, records->counter_ids[i], sample->counters[i]);
	if (thread_samples_event(records->recording, sample->thread, records->sampled_event))
		put_sample_record(writer, records->sampled_event_id, sample->period);
}

void perf_records_put(void *context, struct perf_stream *stream)
{
	struct writer writer = { .records = context, .stream = stream };

	for (size_t i = 0; i < writer.records->samples.count; i++) {
		writer.sample = &writer.records->samples.items[i];
		if (!i)
			put_kernel_mapping(&writer);
		put_sample(&writer);
		/* perf holds records back for sorting until it sees these. */
		if (i % SAMPLES_PER_ROUND == SAMPLES_PER_ROUND - 1)
			perf_stream_put(stream, PERF_FILE_RECORD_FINISHED_ROUND, 0, &writer.body);
	}
	/* Also since perf takes a file without records for a damaged one. */
	perf_stream_put(stream, PERF_FILE_RECORD_FINISHED_ROUND, 0, &writer.body);
	perf_bytes_deinit(&writer.body);
	string_table_deinit(&writer.symbols);
	map_deinit(&writer.frame_symbols);
	map_deinit(&writer.mapped);
	map_deinit(&writer.comms);
	vec_deinit(&writer.chain);
	vec_deinit(&writer.chain_ends);
	key_index_deinit(&writer.chain_keys);
}
