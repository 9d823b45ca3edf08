#include "runtime/v8/table.h"

#include <stdlib.h>

#include "base/memory.h"
#include "runtime/v8/objects.h"

enum {
	TABLE_BYTES_MOST = 1 << 20
};

void v8_table_deinit(struct v8_table *table)
{
	free(table->bytes);
}

struct v8_table v8_table_read(struct memory *memory, uint64_t array, size_t start)
{
	size_t size = v8_integer(memory, array, V8_ARRAY_LENGTH);

	if (!size || size > TABLE_BYTES_MOST)
		return (struct v8_table){ 0 };

	struct v8_table table = { .bytes = xcalloc(size, 1) };

	if (read_user(memory, table.bytes, size, array - 1 + start))
		table.size = size;
	return table;
}

struct v8_table v8_table_in_field(const struct v8_layout *layout, struct memory *memory,
				  uint64_t object, size_t field)
{
	uint64_t array = v8_field(memory, object, field);
	uint32_t type = v8_type(memory, array);

	if (type != layout->byte_array_type && type != layout->trusted_byte_array_type)
		return (struct v8_table){ 0 };
	return v8_table_read(memory, array, V8_ARRAY_ITEMS);
}

uint64_t v8_table_next(struct v8_table *table)
{
	uint64_t number = 0;

	for (int shift = 0; shift < 64 && table->at < table->size; shift += 7) {
		uint8_t byte = table->bytes[table->at++];

		number |= (uint64_t)(byte & 127) << shift;
		if (byte < 128)
			break;
	}
	return number;
}
