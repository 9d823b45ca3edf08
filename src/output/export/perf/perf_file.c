#include "output/export/perf/perf_file.h"

#include "base/text.h"
#include "base/version.h"

#define MAGIC 0x32454c4946524550ULL /* "PERFILE2" */

enum {
	/* Not that of our headers, which a perf older than them would refuse. */
	ATTR_BYTES = PERF_ATTR_SIZE_VER7,
	TEXT_BYTES_MAX = 4096,
	EVENT_UPDATE_NAME = 2,
};

/* Bit numbers in the header. */
enum feature {
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES = 12,
};

static const enum feature features[] = {
	FEATURE_HOSTNAME,  FEATURE_OS_RELEASE,   FEATURE_VERSION,     FEATURE_ARCH,
	FEATURE_CPU_COUNT, FEATURE_COMMAND_LINE, FEATURE_EVENT_NAMES,
};

struct section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t magic, size, attr_entry_size;
	struct section attrs, data, unused;
	uint64_t feature_bits[4];
};

void perf_bytes_add(perf_bytes *bytes, const void *data, size_t size)
{
	if (!size)
		return;
	vec_reserve(bytes, bytes->count + size);
	memcpy(bytes->items + bytes->count, data, size);
	bytes->count += size;
}

void perf_bytes_add_u32(perf_bytes *bytes, uint32_t value)
{
	perf_bytes_add(bytes, &value, sizeof(value));
}

void perf_bytes_add_u64(perf_bytes *bytes, uint64_t value)
{
	perf_bytes_add(bytes, &value, sizeof(value));
}

void perf_bytes_add_text(perf_bytes *bytes, const char *text, size_t longest)
{
	static const char zeros[8];
	AUTO_FREE char *printable = text_printable(text);
	size_t length = strnlen(printable, longest);

	/* Not in the middle of a character. */
	while ((printable[length] & 0xc0) == 0x80)
		length--;
	perf_bytes_add(bytes, printable, length);
	perf_bytes_add(bytes, zeros, sizeof(zeros) - length % sizeof(zeros));
}

void perf_bytes_deinit(perf_bytes *bytes)
{
	vec_deinit(bytes);
}

static void flush_bytes(perf_bytes *bytes, FILE *out)
{
	if (out && bytes->count)
		fwrite_unlocked(bytes->items, 1, bytes->count, out);
	bytes->count = 0;
}

void perf_stream_put(struct perf_stream *stream, uint32_t type, uint16_t misc, perf_bytes *body)
{
	struct perf_event_header header = { .type = type,
					    .misc = misc,
					    .size = sizeof(header) + body->count };

	stream->size += header.size;
	if (stream->out)
		fwrite_unlocked(&header, sizeof(header), 1, stream->out);
	flush_bytes(body, stream->out);
}

static void add_attr(perf_bytes *bytes, const struct perf_file_event *event)
{
	struct perf_event_attr attr = event->attr;

	attr.size = ATTR_BYTES;
	perf_bytes_add(bytes, &attr, ATTR_BYTES);
}

static void add_counted_text(perf_bytes *bytes, const char *text)
{
	CLEANUP(perf_bytes_deinit) perf_bytes padded = { 0 };

	perf_bytes_add_text(&padded, text, TEXT_BYTES_MAX);
	perf_bytes_add_u32(bytes, padded.count);
	perf_bytes_add(bytes, padded.items, padded.count);
}

static void add_event_names(perf_bytes *bytes, const struct perf_file *file)
{
	perf_bytes_add_u32(bytes, file->events.count);
	perf_bytes_add_u32(bytes, ATTR_BYTES);
	vec_for_each(event, &file->events) {
		add_attr(bytes, event);
		perf_bytes_add_u32(bytes, 1);
		add_counted_text(bytes, event->name);
		perf_bytes_add_u64(bytes, event - file->events.items + 1);
	}
}

static void add_feature(perf_bytes *bytes, const struct perf_file *file, enum feature feature)
{
	switch (feature) {
	case FEATURE_HOSTNAME:
		add_counted_text(bytes, file->host);
		break;
	case FEATURE_OS_RELEASE:
		add_counted_text(bytes, file->kernel);
		break;
	case FEATURE_VERSION:
		add_counted_text(bytes, "offcpu " OFFCPU_VERSION);
		break;
	case FEATURE_ARCH:
		add_counted_text(bytes, file->architecture);
		break;
	case FEATURE_CPU_COUNT: /* available, then online */
		perf_bytes_add_u32(bytes, file->cpu_count);
		perf_bytes_add_u32(bytes, file->cpu_count);
		break;
	case FEATURE_COMMAND_LINE: /* a list of one */
		perf_bytes_add_u32(bytes, 1);
		add_counted_text(bytes, file->command_line);
		break;
	case FEATURE_EVENT_NAMES:
		add_event_names(bytes, file);
		break;
	}
	while (bytes->count % sizeof(uint64_t))
		vec_push(bytes, 0);
}

/* A table of sections, then their contents. */
static void write_features(const struct perf_file *file, uint64_t offset, FILE *out)
{
	CLEANUP(perf_bytes_deinit) perf_bytes contents = { 0 };
	struct section table[ARRAY_SIZE(features)];

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		size_t before = contents.count;

		add_feature(&contents, file, features[i]);
		table[i].offset = offset + sizeof(table) + before;
		table[i].size = contents.count - before;
	}
	fwrite(table, sizeof(table), 1, out);
	flush_bytes(&contents, out);
}

/* The header, each event's id, the events, the records, the features. */
void perf_file_write(const struct perf_file *file, FILE *out)
{
	CLEANUP(perf_bytes_deinit) perf_bytes bytes = { 0 };
	struct file_header header = {
		.magic = MAGIC,
		.size = sizeof(header),
		.attr_entry_size = ATTR_BYTES + sizeof(struct section),
	};
	struct perf_stream measured = { 0 };
	size_t count = file->events.count;

	file->put_records(file->context, &measured);
	header.attrs.offset = sizeof(header) + count * sizeof(uint64_t);
	header.attrs.size = count * header.attr_entry_size;
	header.data = (struct section){ .offset = header.attrs.offset + header.attrs.size,
					.size = measured.size };
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		header.feature_bits[0] |= 1ULL << features[i];

	perf_bytes_add(&bytes, &header, sizeof(header));
	for (size_t i = 0; i < count; i++)
		perf_bytes_add_u64(&bytes, i + 1);
	for (size_t i = 0; i < count; i++) {
		struct section ids = { .offset = sizeof(header) + i * sizeof(uint64_t),
				       .size = sizeof(uint64_t) };

		add_attr(&bytes, &file->events.items[i]);
		perf_bytes_add(&bytes, &ids, sizeof(ids));
	}
	flush_bytes(&bytes, out);
	file->put_records(file->context, &(struct perf_stream){ .out = out });
	write_features(file, header.data.offset + header.data.size, out);
}

/* All that a file's header points to comes first, as records. */
void perf_file_write_piped(const struct perf_file *file, FILE *out)
{
	static const uint64_t header[] = { MAGIC, 2 * sizeof(uint64_t) };
	CLEANUP(perf_bytes_deinit) perf_bytes body = { 0 };
	struct perf_stream stream = { .out = out };

	fwrite(header, sizeof(header), 1, out);
	for (size_t i = 0; i < file->events.count; i++) {
		add_attr(&body, &file->events.items[i]);
		perf_bytes_add_u64(&body, i + 1);
		perf_stream_put(&stream, PERF_FILE_RECORD_ATTR, 0, &body);
		perf_bytes_add_u64(&body, EVENT_UPDATE_NAME);
		perf_bytes_add_u64(&body, i + 1);
		perf_bytes_add_text(&body, file->events.items[i].name, TEXT_BYTES_MAX);
		perf_stream_put(&stream, PERF_FILE_RECORD_EVENT_UPDATE, 0, &body);
	}
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		perf_bytes_add_u64(&body, features[i]);
		add_feature(&body, file, features[i]);
		perf_stream_put(&stream, PERF_FILE_RECORD_FEATURE, 0, &body);
	}
	file->put_records(file->context, &stream);
}
