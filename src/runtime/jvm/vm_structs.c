#include "runtime/jvm/vm_structs.h"

#include <stdio.h>

#include "base/map.h"
#include "base/memory.h"
#include "runtime/jvm/reading.h"

enum {
	TABLE_ROWS_MOST = 4096,
	NAME_SIZE = 128
};

struct tables {
	const struct runtime_file *file;
	struct memory *memory;
	struct map values; /* by name, plus 2 so that neither 0 nor -1 is taken for none */
};

static const struct {
	size_t member;
	uint32_t first, last;
	const char *names[2];
} entries[] = {
#define ENTRY(name, first, last, ...)                                                              \
	{ offsetof(struct vm_structs, name), first, last, { __VA_ARGS__ } },
	VM_ENTRIES(ENTRY)
#undef ENTRY
};

/* Variables with names such as gHotSpotVMStructEntryOffsetOffset describe the tables themselves. */
static uint64_t exported(const struct tables *tables, const char *table, const char *suffix)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "gHotSpotVM%s%s", table, suffix);
	return read_u64(tables->memory, tables->file->symbol(tables->file, name, NULL));
}

static const char *text_at(const struct tables *tables, uint64_t pointer, char *text)
{
	return read_text(tables->memory, read_u64(tables->memory, pointer), text, NAME_SIZE);
}

static void read_fields(struct tables *tables)
{
	uint64_t row = exported(tables, "Struct", "s");
	uint64_t stride = exported(tables, "Struct", "EntryArrayStride");
	uint64_t type_at = exported(tables, "Struct", "EntryTypeNameOffset");
	uint64_t field_at = exported(tables, "Struct", "EntryFieldNameOffset");
	uint64_t is_static_at = exported(tables, "Struct", "EntryIsStaticOffset");
	uint64_t offset_at = exported(tables, "Struct", "EntryOffsetOffset");
	uint64_t address_at = exported(tables, "Struct", "EntryAddressOffset");
	char type[NAME_SIZE], field[NAME_SIZE], name[2 * NAME_SIZE + 2];

	for (int i = 0; i < TABLE_ROWS_MOST && *text_at(tables, row + type_at, type); i++) {
		uint64_t at = read_u32(tables->memory, row + is_static_at) ? address_at : offset_at;

		snprintf(name, sizeof(name), "%s::%s", type,
			 text_at(tables, row + field_at, field));
		map_put(&tables->values, hash_string(name), read_u64(tables->memory, row + at) + 2);
		row += stride;
	}
}

static void read_numbers(struct tables *tables, const char *table, const char *name_column,
			 const char *value_column)
{
	uint64_t row = exported(tables, table, "s");
	uint64_t stride = exported(tables, table, "EntryArrayStride");
	uint64_t name_at = exported(tables, table, name_column);
	uint64_t value_at = exported(tables, table, value_column);
	char name[NAME_SIZE];

	for (int i = 0; i < TABLE_ROWS_MOST && *text_at(tables, row + name_at, name); i++) {
		/* None that is wanted has more than 32 bits. */
		map_put(&tables->values, hash_string(name),
			read_u32(tables->memory, row + value_at) + 2ULL);
		row += stride;
	}
}

static bool take_entries(const struct tables *tables, uint32_t version, struct vm_structs *structs)
{
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		uint64_t value = 0;

		if (version < entries[i].first || version > entries[i].last)
			continue;
		for (size_t n = 0; !value && n < 2 && entries[i].names[n]; n++)
			value = map_get(&tables->values, hash_string(entries[i].names[n]));
		if (!value)
			return false;
		value -= 2;
		memcpy((char *)structs + entries[i].member, &value, sizeof(value));
	}
	return true;
}

enum attach_result vm_structs_read(const struct runtime_file *file, struct memory *memory,
				   struct vm_structs *structs, uint32_t *version)
{
	struct tables tables = { .file = file, .memory = memory };
	enum attach_result result = ATTACH_LATER;

	if (!file->symbol(file, "gHotSpotVMStructs", NULL))
		return ATTACH_UNSUPPORTED;
	/* The loader has yet to fill them in, or the process is gone. */
	read_fields(&tables);
	if (take_entries(&tables, 0, structs))
		*version = read_u32(memory, structs->version);
	if (*version) {
		read_numbers(&tables, "Type", "EntryTypeNameOffset", "EntrySizeOffset");
		read_numbers(&tables, "IntConstant", "EntryNameOffset", "EntryValueOffset");
		read_numbers(&tables, "LongConstant", "EntryNameOffset", "EntryValueOffset");
		/* The tables say nothing of encodings, so only tested versions are read. */
		bool is_known = *version == 17 || *version == 21 || *version == 25;

		result = is_known && take_entries(&tables, *version, structs) ? ATTACH_DONE
									      : ATTACH_UNSUPPORTED;
	}
	map_deinit(&tables.values);
	return result;
}

bool vm_flag(const struct vm_structs *structs, struct memory *memory, const char *name)
{
	uint64_t flag = read_u64(memory, structs->flags);
	uint64_t count = read_u64(memory, structs->flag_count);
	char text[NAME_SIZE];

	for (uint64_t i = 0; i < count && i < TABLE_ROWS_MOST; i++, flag += structs->flag_size)
		if (!strcmp(name, read_text(memory, read_u64(memory, flag + structs->flag_name),
					    text, sizeof(text))))
			return read_number(memory, read_u64(memory, flag + structs->flag_value), 1);
	return false;
}

uint64_t vm_counter(const struct vm_structs *structs, struct memory *memory, const char *name)
{
	uint64_t start = read_u64(memory, structs->counters);
	uint64_t entry = start + read_u32(memory, start + structs->counters_first);
	uint32_t count = read_u32(memory, start + structs->counters_count);
	char text[NAME_SIZE];

	for (uint32_t i = 0; i < count && i < TABLE_ROWS_MOST; i++) {
		read_text(memory, entry + read_u32(memory, entry + structs->counter_name), text,
			  sizeof(text));
		if (!strcmp(name, text))
			return entry + read_u32(memory, entry + structs->counter_value);
		entry += read_u32(memory, entry + structs->counter_size);
	}
	return 0;
}
