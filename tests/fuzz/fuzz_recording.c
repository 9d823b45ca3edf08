/* The reader and scan(). The first byte says what the rest is; all but the first way get past the
 * checksums, which would stop nearly any mutation. */
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/scan/interval.h"
#include "analysis/scan/scan.h"
#include "output/text/record_dump.h"
#include "store/block.h"
#include "store/encoder.h"
#include "store/rules.h"
#include "store/schema.h"
#include "synthetic.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum way {
	WAY_BLOCKS,  /* the file after its header */
	WAY_CONTENT, /* a block's entries, after those of a valid beginning */
	WAY_EDITS,   /* changes to the entries of a valid recording */
	WAY_RECORDS, /* records, of which those that keep the rules are written */
	WAY_COUNT
};

static int file_fd;
static char file_path[32];
static FILE *nowhere;
static struct block_packer *packer;
static struct catalog *model_catalog;
static struct record model_info;
static byte_vec model_content;
static size_t model_beginning_bytes;

static void encode(void *encoder, const struct record *record)
{
	encoder_put(encoder, record);
}

static void script_model(struct synthetic *s)
{
	thread_id a = synthetic_thread(s, 1, 1, "a", -5), b = synthetic_thread(s, 1, 2, "b", 9);

	synthetic_block(s, a, 1200 * NS_PER_MS, "main;lock;futex_[k]", REASON_FUTEX, "lock")
		->waker =
		(struct waker){ synthetic_task(s, b), synthetic_stack(s, "run"), 0, WAKER_THREAD };
	synthetic_lock_owner(s, a, b);
	synthetic_run(s, b, NS_PER_MS, "run;work");
	synthetic_short_wait(s, b, 900, 90, "run;nap");
	synthetic_span(s, b, "call", 9);
	synthetic_rename(s, b, "c");
	synthetic_exit(s, b);
	synthetic_wait(s, a, NS_PER_MS, NS_PER_S, "main");
}

static void set_up(void)
{
	static struct synthetic *s;
	byte_vec blocks = { 0 }, content = { 0 };

	s = synthetic_create();
	model_catalog = synthetic_catalog(s);
	model_info.info = *synthetic_info(s);

	struct encoder *encoder = encoder_create(model_catalog, &blocks);
	AUTO_FREE char *folder = xstrdup(synthetic_path(s));

	*strrchr(folder, '/') = '\0';
	rmdir(folder);
	synthetic_info(s)->recording_id = model_info.info.recording_id = 1;
	script_model(s);
	synthetic_play(s, 2 * NS_PER_S, encode, encoder);
	for (size_t at = 0; at < blocks.count;) {
		struct block_header header = block_parse_header(blocks.items + at);

		if (!block_inflate(&header, blocks.items + at + BLOCK_HEADER_BYTES, &content))
			abort();
		wire_append(&model_content, content.items, content.count);
		model_beginning_bytes = model_beginning_bytes ?: content.count;
		at += BLOCK_HEADER_BYTES + header.stored_bytes;
	}
	encoder_destroy(encoder);
	vec_deinit(&blocks);
	vec_deinit(&content);
	packer = block_packer_create();
	nowhere = fopen("/dev/null", "we");
	file_fd = memfd_create("recording", MFD_CLOEXEC);
	snprintf(file_path, sizeof(file_path), "/proc/self/fd/%d", file_fd);
}

static uint64_t take(struct cursor *input)
{
	uint64_t value = 0;

	wire_get_varint(input, &value);
	return value;
}

static void pack_edited(struct cursor input, byte_vec *blocks)
{
	byte_vec content = { 0 };

	wire_append(&content, model_content.items, model_content.count);
	assert(content.count);
	for (; input.end - input.at >= 3; input.at += 3)
		content.items[(input.at[0] | input.at[1] << 8) % content.count] = input.at[2];
	block_pack(packer, &content, BLOCK_CLOSES, blocks);
	vec_deinit(&content);
}

static void pack_appended(struct cursor input, byte_vec *blocks)
{
	byte_vec content = { 0 };

	wire_append(&content, model_content.items, model_beginning_bytes);
	wire_append(&content, input.at, input.end - input.at);
	block_pack(packer, &content, BLOCK_CLOSES, blocks);
	vec_deinit(&content);
}

static uint64_t most_of(const struct field *field)
{
	struct catalog_counts counts = catalog_counts(model_catalog);

	switch (field->kind) {
	case FIELD_STRING:
		return counts.strings - 1;
	case FIELD_MODULE:
		return counts.modules - 1;
	case FIELD_FRAME:
		return 0; /* a FRAME_NAME would change the model for later inputs */
	case FIELD_STACK:
		return counts.stacks - 1;
	case FIELD_OBJECT:
		return counts.objects - 1;
	default:
		return strstr(field->name, "thread") ? MIN(field->most, 3) : field->most;
	}
}

/* Takes the totals as increases, so that the anchor follows the last. */
static void follow(const struct rules *rules, thread_id thread, uint64_t *time_ns,
		   struct totals *totals)
{
	const struct anchor *anchor = rules_anchor(rules, thread);

	if (!anchor)
		return;
	*time_ns = anchor->time_ns + totals_sum(totals);
	for (int state = 0; state < STATE_COUNT; state++)
		totals->ns[state] += anchor->totals.ns[state];
}

static struct record take_record(struct cursor *input, const struct rules *rules)
{
	enum record_type type = take(input) % RECORD_TYPE_COUNT;
	struct record record = { .type = type == RECORD_END ? RECORD_INFO : type };
	const struct schema *schema = schema_of(record.type);
	uint64_t present = ~take(input);

	for (const struct field *field = schema->fields; field < schema->end; field++) {
		uint64_t most = most_of(field), base = 0;

		if (field->kind == FIELD_INSTANT)
			base = rules->checkpoint_ns - 20;
		for (size_t i = 0; i < MIN(field->count, STATE_COUNT); i++, present >>= 1) {
			uint64_t value = base + (present & 1 ? take(input) : 0);

			field_set(field, &record, i,
				  most == UINT64_MAX ? value : value % (most + 1));
		}
	}
	if (record.type == RECORD_WAIT)
		follow(rules, record.wait.thread, &record.wait.start_ns, &record.wait.totals);
	if (record.type == RECORD_PROGRESS)
		follow(rules, record.progress.thread, &record.progress.time_ns,
		       &record.progress.totals);
	if (record.type == RECORD_THREAD_END)
		follow(rules, record.thread_end.thread, &record.thread_end.time_ns,
		       &record.thread_end.totals);
	return record;
}

static void admit(struct rules *rules, struct encoder *encoder, struct record record)
{
	if (!schema_find_excess(&record) && !rules_admit(rules, &record))
		encoder_put(encoder, &record);
}

static struct record checkpoint_at(uint64_t time_ns)
{
	return (struct record){ .type = RECORD_CHECKPOINT, .checkpoint = { .time_ns = time_ns } };
}

static void pack_records(struct cursor input, byte_vec *blocks)
{
	CLEANUP(rules_deinit) struct rules rules = { 0 };
	struct encoder *encoder = encoder_create(model_catalog, blocks);

	model_info.info.threshold_ns = 50;
	admit(&rules, encoder, model_info);
	for (thread_id thread = 1; thread <= 2; thread++)
		admit(&rules, encoder,
		      (struct record){
			      .type = RECORD_THREAD,
			      .thread = { .thread = thread, .time_ns = SYNTHETIC_START_NS } });
	admit(&rules, encoder, checkpoint_at(SYNTHETIC_START_NS));
	while (input.at < input.end)
		admit(&rules, encoder, take_record(&input, &rules));
	admit(&rules, encoder, checkpoint_at(MIN(rules.checkpoint_ns + 1000, TIME_LIMIT_NS)));
	encoder_destroy(encoder);
}

static void write_file(enum way way, struct cursor input)
{
	uint8_t header[FILE_HEADER_BYTES];
	uint32_t chain = block_file_header(header);
	byte_vec blocks = { 0 };

	if (way == WAY_CONTENT && (input.end - input.at) % 2) {
		header[MAGIC_BYTES] = 1;
		chain = block_chain_start(header);
	}
	if (way == WAY_CONTENT)
		pack_appended(input, &blocks);
	else if (way == WAY_EDITS)
		pack_edited(input, &blocks);
	else if (way == WAY_RECORDS)
		pack_records(input, &blocks);
	block_chain(&blocks, &chain);
	if (way == WAY_BLOCKS)
		wire_append(&blocks, input.at, input.end - input.at);
	if (ftruncate(file_fd, 0) || pwrite(file_fd, header, sizeof(header), 0) < 0 ||
	    (blocks.count && pwrite(file_fd, blocks.items, blocks.count, sizeof(header)) < 0))
		abort();
	vec_deinit(&blocks);
}

/* Dumping looks up every id and enum that the reader lets out. */
static bool dump_file(void)
{
	struct catalog *catalog = catalog_create();
	CLEANUP(record_dump_deinit)
	struct record_dump dump = { .out = nowhere, .catalog = catalog };
	const struct record *record;
	struct reader *reader;
	struct error *error = reader_open(file_path, catalog, &reader);

	while (!error && !(error = reader_next(reader, &record)) && record)
		record_dump_put(&dump, reader_position(reader), record);

	bool readable = !error;

	error_destroy(error);
	reader_close(reader);
	catalog_destroy(catalog);
	return readable;
}

static void add_wait(void *sum_ns, const struct wait_event *wait)
{
	*(uint64_t *)sum_ns += wait->blocked_ns + wait->runnable_ns;
}

static void add_sample(void *sum_ns, const struct sample *sample)
{
	*(uint64_t *)sum_ns += sample->weight_ns;
}

static void check_that_time_adds_up(void)
{
	CLEANUP(recording_deinit) struct recording recording = { 0 };
	const char *path = file_path;
	uint64_t visited_ns = 0, wall_ns = 0;
	struct scan_visitor visitor = { .context = &visited_ns,
					.wait = add_wait,
					.sample = add_sample };
	struct error *error =
		scan(&(struct input){ .paths = { &path, 1, 1 } }, &visitor, &recording);

	assert(!error);
	vec_for_each(thread, &recording.threads)
		if (thread->task_kind == TASK_THREAD)
			wall_ns += totals_sum(&thread->totals);
	assert(visited_ns == wall_ns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size || size > BLOCK_BYTES_LIMIT / 2)
		return 0;
	if (!packer)
		set_up();

	enum way way = data[0] % WAY_COUNT;

	write_file(way, (struct cursor){ data + 1, data + size });
	if (dump_file())
		check_that_time_adds_up();
	else
		assert(way != WAY_RECORDS);
	return 0;
}
