/* The fields of each record and definition as a table, for the code that treats all alike: writing,
 * reading, moving to another catalog and dumping.
 *
 * The tables' order is on disk. A new field goes at the end of its table, never into a group or an
 * array that others follow, and its 0 means what older files meant. */
#pragma once

#include <string.h>

#include "store/format.h"
#include "store/record.h"

enum field_kind {
	FIELD_NUMBER,
	FIELD_SIGNED, /* 32 bits */
	FIELD_HEX,
	FIELD_ENUM,
	FIELD_INSTANT, /* stored as a difference from the one before */
	/* The rest are ids in a catalog. */
	FIELD_STRING,
	FIELD_MODULE,
	FIELD_FRAME,
	FIELD_STACK,
	FIELD_OBJECT,
	FIELD_KIND_COUNT
};

struct field {
	const char *name;
	uint64_t most;
	const char *(*name_of)(uint64_t value); /* of an enum's values, or of an array's elements */
	uint16_t offset;                        /* in struct record, or in what is defined */
	uint8_t size, count;                    /* of its elements */
	uint8_t kind;                           /* enum field_kind */
};

struct schema {
	const char *name;
	const struct field *fields, *end;
};

/* A frame is defined as it was added, so that the reader takes it for the one that earlier blocks
 * left unnamed. */
struct frame_definition {
	struct frame frame;
	string_id late_name;
};

const struct schema *schema_of(enum record_type type);
/* Of a record, or of a struct module, frame_definition, task or object. Empty for other tags. */
const struct schema *schema_of_tag(unsigned tag);
/* The fields of a struct record_wait that are stored only when they change. The others are zeroed.
 */
extern const struct field wait_changes[WAIT_VALUE_COUNT];
unsigned schema_value_count(const struct schema *schema);

/* The name of a field whose value is out of range, or NULL. */
const char *schema_find_excess(const struct record *record);
/* Rewrites the record's ids from one catalog to another. */
void schema_move_record(struct record *record, const struct catalog *from, struct catalog *to);

static inline uint64_t field_get(const struct field *field, const void *record, size_t element)
{
	const uint8_t *at = (const uint8_t *)record + field->offset + element * field->size;
	uint64_t wide;
	uint32_t narrow;

	if (field->size == sizeof(wide))
		return memcpy(&wide, at, sizeof(wide)), wide;
	if (field->size == sizeof(narrow))
		return memcpy(&narrow, at, sizeof(narrow)), narrow;
	return *at;
}

static inline void field_set(const struct field *field, void *record, size_t element,
			     uint64_t value)
{
	uint8_t *at = (uint8_t *)record + field->offset + element * field->size;
	uint32_t narrow = (uint32_t)value;

	if (field->size == sizeof(value))
		memcpy(at, &value, sizeof(value));
	else if (field->size == sizeof(narrow))
		memcpy(at, &narrow, sizeof(narrow));
	else
		*at = (uint8_t)value;
}
