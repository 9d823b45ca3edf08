#include "runtime/python/objects.h"

#include <string.h>

/* The same in all versions, where nothing else is said. */
enum {
	TYPE_BASIC_SIZE = 32,
	TYPE_FLAGS = 168,
	TYPE_DICT_OFFSET = 288,
	TYPE_SHARED_KEYS = 880, /* a word lower in 3.11 */
	DICT_KEYS = 32,
	DICT_VALUES = 40,
	INTEGER_DIGITS = 24,
	ATTRIBUTES_MOST = 256,
};

enum {
	FLAG_INLINE_VALUES = 1 << 2,
	FLAG_INTEGER = 1 << 24,
	FLAG_STRING = 1 << 28,
};

/* Where instances share their keys, the values lie apart. */
struct attributes {
	uint64_t keys, values;
};

static uint64_t word_at(const struct python_objects *objects, uint64_t address)
{
	return python_word(objects->memory, address);
}

static bool has_flag(const struct python_objects *objects, uint64_t object, uint64_t flag)
{
	return word_at(objects, word_at(objects, object + PYTHON_OBJECT_TYPE) + TYPE_FLAGS) & flag;
}

bool python_read_string(const struct python_objects *objects, uint64_t string, char *text)
{
	struct python_walk walk;
	struct python_text head;
	uint8_t characters[PYTHON_NAME_BYTES];

	return string && has_flag(objects, string, FLAG_STRING) &&
	       python_copy_text(objects->memory, objects->layout, &walk, string, &head, characters,
				sizeof(characters)) &&
	       python_text_decode(head, characters, sizeof(characters), text);
}

uint32_t python_read_small_integer(const struct python_objects *objects, uint64_t integer)
{
	if (!integer || !has_flag(objects, integer, FLAG_INTEGER))
		return 0;

	uint64_t length = word_at(objects, integer + PYTHON_OBJECT_LENGTH);
	/* From 3.12 the count of digits is above a sign, in two bits, and a flag. */
	bool has_one_digit = objects->layout->minor < 12 ? length == 1 : (length & ~4ULL) == 1 << 3;

	return has_one_digit ? word_at(objects, integer + INTEGER_DIGITS) & 0x3fffffff : 0;
}

static struct attributes attributes_in_dict(const struct python_objects *objects, uint64_t dict)
{
	return (struct attributes){ word_at(objects, dict + DICT_KEYS),
				    word_at(objects, dict + DICT_VALUES) };
}

/* From 3.11 an instance has a dict only once something asks for it. The pointers lie before it. */
static struct attributes attributes_of(const struct python_objects *objects, uint64_t instance)
{
	unsigned minor = objects->layout->minor;
	uint64_t type = word_at(objects, instance + PYTHON_OBJECT_TYPE);
	uint64_t dict =
		word_at(objects, instance + (minor < 11 ? word_at(objects, type + TYPE_DICT_OFFSET)
							: -24ULL));

	if (minor < 11 || (dict && dict % 2 == 0))
		return attributes_in_dict(objects, dict);

	uint64_t values = minor == 11 ? word_at(objects, instance - 32) : dict + 1;

	if (minor >= 13)
		values = has_flag(objects, instance, FLAG_INLINE_VALUES)
				 ? instance + word_at(objects, type + TYPE_BASIC_SIZE)
				 : 0;
	if (values <= 1)
		return (struct attributes){ 0 };
	return (struct attributes){ word_at(objects, type + TYPE_SHARED_KEYS - 8 * (minor == 11)),
				    values };
}

/* Entries follow the hash table, in the order of their making. Each ends in a key and a value. */
struct entries {
	uint64_t first, count, size;
};

static struct entries entries_of(const struct python_objects *objects, uint64_t keys)
{
	uint64_t table = word_at(objects, keys + 8);

	if (objects->layout->minor < 11)
		return (struct entries){ keys + 40 + (table > INT8_MAX + 1 ? 2 * table : table),
					 word_at(objects, keys + 32), 24 };

	bool has_only_strings = table >> 16 & 0xff;

	return (struct entries){ keys + 32 + (1ULL << (table >> 8 & 63)),
				 word_at(objects, keys + 24), has_only_strings ? 16 : 24 };
}

uint64_t python_read_attribute(const struct python_objects *objects, uint64_t instance,
			       const char *name)
{
	struct attributes attributes = attributes_of(objects, instance);
	struct entries entries =
		attributes.keys ? entries_of(objects, attributes.keys) : (struct entries){ 0 };
	uint64_t values_head = objects->layout->minor >= 13 ? 8 : 0;

	for (uint64_t i = 0; i < MIN(entries.count, ATTRIBUTES_MOST); i++) {
		uint64_t end = entries.first + (i + 1) * entries.size;
		char key[PYTHON_TEXT_SIZE(PYTHON_NAME_BYTES)];

		if (python_read_string(objects, word_at(objects, end - 16), key) &&
		    !strcmp(key, name))
			return word_at(objects, attributes.values
							? attributes.values + values_head + 8 * i
							: end - 8);
	}
	return 0;
}
