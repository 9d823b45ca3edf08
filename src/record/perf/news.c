#include "record/perf/news.h"

#include <string.h>
#include <sys/param.h>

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

static struct news parse_mapping(const struct perf_event_header *record)
{
	const struct mmap2_body *body = (const void *)(record + 1);
	struct news news = { .mapping.path = string_after(record, sizeof(*body)) };
	struct mapping *mapping = &news.mapping;

	if (!mapping->path || body->start + body->size <= body->start)
		return news;
	news.kind = NEWS_MAPPING;
	news.pid = body->pid;
	mapping->start = body->start;
	mapping->size = body->size;
	mapping->file_offset = body->file_offset;
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		mapping->build_id_size = MIN(body->build_id_size, sizeof(mapping->build_id));
		memcpy(mapping->build_id, body->build_id, mapping->build_id_size);
	} else {
		mapping->device_major = body->major;
		mapping->device_minor = body->minor;
		mapping->inode = body->inode;
	}
	return news;
}

static struct news parse_comm(const struct perf_event_header *record)
{
	const struct comm_body *body = (const void *)(record + 1);
	struct news news = { .name = string_after(record, sizeof(*body)) };

	if (news.name) {
		news.kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? NEWS_EXEC : NEWS_RENAME;
		news.pid = body->pid;
		news.tid = body->tid;
	}
	return news;
}

static struct news parse_ksymbol(const struct perf_event_header *record)
{
	const struct ksymbol_body *body = (const void *)(record + 1);
	struct news news = { .name = string_after(record, sizeof(*body)) };

	if (news.name) {
		news.kind = body->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? NEWS_CODE_UNLOADED
									       : NEWS_CODE_LOADED;
		news.mapping.start = body->address;
		news.mapping.size = body->size;
	}
	return news;
}

static struct news parse_number(const struct perf_event_header *record, enum news_kind kind,
				size_t place)
{
	const uint64_t *words = (const void *)(record + 1);

	if (record->size < sizeof(*record) + (place + 1) * sizeof(*words))
		return (struct news){ .kind = NEWS_OTHER };
	return (struct news){ .kind = kind, .number = words[place] };
}

struct news news_parse(const struct perf_event_header *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		return parse_mapping(record);
	case PERF_RECORD_COMM:
		return parse_comm(record);
	case PERF_RECORD_KSYMBOL:
		return parse_ksymbol(record);
	case PERF_RECORD_THROTTLE:
		return parse_number(record, NEWS_THROTTLED, 0);
	case PERF_RECORD_UNTHROTTLE:
		return parse_number(record, NEWS_UNTHROTTLED, 0);
	case PERF_RECORD_LOST:
		return parse_number(record, NEWS_LOST, 1);
	default:
		return (struct news){ .kind = NEWS_OTHER };
	}
}
