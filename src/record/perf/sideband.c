#include "record/perf/sideband.h"

#include <string.h>

struct mmap2_body {
	uint32_t pid, tid;
	uint64_t start, size, file_offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t build_id_size, reserved[3], build_id[20];
		};
	};
	uint32_t protection, flags;
};

struct comm_body {
	uint32_t pid, tid;
};

struct ksymbol_body {
	uint64_t address;
	uint32_t size;
	uint16_t type, flags;
};

/* The string that follows a body of this size, or NULL if the record does not hold both. */
static const char *string_after(const struct perf_event_header *record, size_t body_size)
{
	size_t offset = sizeof(*record) + body_size;
	const char *text = (const char *)record + offset;

	return record->size > offset && memchr(text, '\0', record->size - offset) ? text : NULL;
}

static struct sideband parse_mapping(const struct perf_event_header *record)
{
	const struct mmap2_body *body = (const void *)(record + 1);
	struct sideband sideband = { .mapping.path = string_after(record, sizeof(*body)) };
	struct mapping *mapping = &sideband.mapping;

	if (!mapping->path || body->start + body->size <= body->start)
		return sideband;
	sideband.kind = SIDEBAND_MAPPING;
	sideband.pid = body->pid;
	mapping->start = body->start;
	mapping->size = body->size;
	mapping->file_offset = body->file_offset;
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		mapping->build_id = bytes_slice(BYTES_OF(body->build_id), 0, body->build_id_size);
		return mapping->build_id.size ? sideband : (struct sideband){ 0 };
	}
	mapping->device_major = body->major;
	mapping->device_minor = body->minor;
	mapping->inode = body->inode;
	return sideband;
}

static struct sideband parse_comm(const struct perf_event_header *record)
{
	const struct comm_body *body = (const void *)(record + 1);
	struct sideband sideband = { .name = string_after(record, sizeof(*body)) };

	if (sideband.name) {
		sideband.kind =
			record->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDEBAND_EXEC : SIDEBAND_RENAME;
		sideband.pid = body->pid;
		sideband.tid = body->tid;
	}
	return sideband;
}

static struct sideband parse_ksymbol(const struct perf_event_header *record)
{
	const struct ksymbol_body *body = (const void *)(record + 1);
	struct sideband sideband = { .name = string_after(record, sizeof(*body)) };

	if (sideband.name) {
		sideband.kind = body->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
					? SIDEBAND_CODE_UNLOADED
					: SIDEBAND_CODE_LOADED;
		sideband.mapping.start = body->address;
		sideband.mapping.size = body->size;
	}
	return sideband;
}

static struct sideband parse_number(const struct perf_event_header *record, enum sideband_kind kind,
				    size_t place)
{
	const uint64_t *words = (const void *)(record + 1);

	if (record->size < sizeof(*record) + (place + 1) * sizeof(*words))
		return (struct sideband){ .kind = SIDEBAND_OTHER };
	return (struct sideband){ .kind = kind, .number = words[place] };
}

struct sideband sideband_parse(const struct perf_event_header *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		return parse_mapping(record);
	case PERF_RECORD_COMM:
		return parse_comm(record);
	case PERF_RECORD_KSYMBOL:
		return parse_ksymbol(record);
	case PERF_RECORD_THROTTLE:
		return parse_number(record, SIDEBAND_THROTTLED, 0);
	case PERF_RECORD_UNTHROTTLE:
		return parse_number(record, SIDEBAND_UNTHROTTLED, 0);
	case PERF_RECORD_LOST:
		return parse_number(record, SIDEBAND_LOST, 1);
	default:
		return (struct sideband){ .kind = SIDEBAND_OTHER };
	}
}
