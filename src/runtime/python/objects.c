#include "runtime/python/objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static char *put_character(char *out, uint32_t character)
{
	/* Python keeps a byte of a file's name that is not UTF-8 as one of these. */
	if (character >= 0xdc80 && character <= 0xdcff) {
		*out++ = (char)character;
		return out;
	}
	return text_put_utf8(out, character);
}

bool python_text_decode(struct python_text text, const uint8_t *characters, size_t most, char *out)
{
	if (!text.size || text.size > most ||
	    (text.width != 1 && text.width != 2 && text.width != 4))
		return false;
	out = stpcpy(out, text.is_cut ? "..." : "");
	for (size_t at = 0; at + text.width <= text.size; at += text.width) {
		uint32_t character = 0;

		memcpy(&character, characters + at, text.width);
		if (!character || character > 0x10ffff)
			return false;
		out = put_character(out, character);
	}
	*out = '\0';
	return text.size % text.width == 0;
}

/* The same in all versions, where nothing else is said. */
enum {
	TYPE_BASIC_SIZE = 32,
	TYPE_FLAGS = 168,
	TYPE_DICT = 264,
	TYPE_DICT_OFFSET = 288,
	TYPE_SHARED_KEYS = 880, /* a word lower in 3.11 */
	DICT_KEYS = 32,
	DICT_VALUES = 40,
	INTEGER_DIGITS = 24,
	ATTRIBUTES_MOST = 256,
	GLOBALS_MOST = 4096,
	MEMBERS_MOST = 1 << 16,
	NAMESAKES_MOST = 64, /* among the members of one module's classes */
	WRAPPERS_MOST = 8,
};

enum {
	FLAG_INLINE_VALUES = 1 << 2,
	FLAG_INTEGER = 1 << 24,
	FLAG_STRING = 1 << 28,
};

#define FLAG_CLASS (1ULL << 31)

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
	return (struct attributes){ .keys = word_at(objects, dict + DICT_KEYS),
				    .values = word_at(objects, dict + DICT_VALUES) };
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
	return (struct attributes){ .keys = word_at(objects,
						    type + TYPE_SHARED_KEYS - 8 * (minor == 11)),
				    .values = values };
}

/* Entries follow the hash table, in the order of their making. Each ends in a key and a value. */
struct entries {
	uint64_t first, count, size;
};

static struct entries entries_of(const struct python_objects *objects, uint64_t keys)
{
	uint64_t table = word_at(objects, keys + 8);

	if (objects->layout->minor < 11)
		return (struct entries){ .first = keys + 40 +
						  (table > INT8_MAX + 1 ? 2 * table : table),
					 .count = word_at(objects, keys + 32),
					 .size = 24 };

	bool has_only_strings = table >> 16 & 0xff;

	return (struct entries){ .first = keys + 32 + (1ULL << (table >> 8 & 63)),
				 .count = word_at(objects, keys + 24),
				 .size = has_only_strings ? 16 : 24 };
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

bool python_passes_check(const struct python *python, struct memory *memory,
			 const struct raw_managed_frame *frame)
{
	struct python_walk walk = { 0 };

	return python_load_code(memory, &python->layout, &walk, frame->code) &&
	       python_check(memory, &python->layout, &walk) == frame->check;
}

static struct entries entries_in_dict(const struct python_objects *objects, uint64_t dict)
{
	return entries_of(objects, word_at(objects, dict + DICT_KEYS));
}

/* Names are interned, so their addresses tell them apart. */
static uint64_t member_key(uint64_t module, uint64_t name, size_t number)
{
	return hash_mix(hash_mix(module, name), number) | 1;
}

/* A module's first global, and a class's first member, is the module's name. */
static uint64_t module_of(const struct python_objects *objects, struct entries entries)
{
	return word_at(objects, entries.first + entries.size - 8);
}

static void index_class(struct map *members, const struct python_objects *objects, uint64_t class)
{
	struct entries entries = entries_in_dict(objects, word_at(objects, class + TYPE_DICT));
	uint64_t module = module_of(objects, entries);

	for (uint64_t i = 0; i < MIN(entries.count, ATTRIBUTES_MOST); i++) {
		uint64_t end = entries.first + (i + 1) * entries.size;
		uint64_t name = word_at(objects, end - 16), value = word_at(objects, end - 8);
		size_t number = 0;

		while (number < NAMESAKES_MOST &&
		       map_get(members, member_key(module, name, number)))
			number++;
		if (value)
			map_put(members, member_key(module, name, number), value);
	}
}

static bool is_new(struct map *members, uint64_t key)
{
	return !map_get(members, key) && (map_put(members, key, true), true);
}

/* Each object is looked at once, since modules import much the same. Returns the module's name. */
static uint64_t index_module(struct map *members, const struct python_objects *objects,
			     uint64_t globals)
{
	struct entries entries = entries_in_dict(objects, globals);

	for (uint64_t i = 0;
	     i < MIN(entries.count, GLOBALS_MOST) && members->count < 2UL * MEMBERS_MOST; i++) {
		uint64_t value = word_at(objects, entries.first + (i + 1) * entries.size - 8);

		if (value && is_new(members, value) && has_flag(objects, value, FLAG_CLASS))
			index_class(members, objects, value);
	}
	return module_of(objects, entries);
}

/* The qualified name of the function that the member is or wraps, if that has this code. */
static uint64_t qualified_name_in(const struct python *python, const struct python_objects *objects,
				  uint64_t member, uint64_t code)
{
	enum {
		/* Of a property, a classmethod or a staticmethod. */
		WRAPPED_FUNCTION = 16
	};
	uint64_t code_at = python->layout.minor == 9 ? 16 : 48;
	uint64_t name_at = python->layout.minor == 9 ? 104 : 40;

	for (int i = 0; member && i < WRAPPERS_MOST; i++) {
		bool is_function =
			word_at(objects, member + PYTHON_OBJECT_TYPE) == python->function_type;

		if (is_function && word_at(objects, member + code_at) == code)
			return word_at(objects, member + name_at);
		member = python_read_attribute(objects, member, "__wrapped__")
				 ?: is_function ? 0
						: word_at(objects, member + WRAPPED_FUNCTION);
	}
	return 0;
}

/* Its qualified name, or NULL. */
static char *seek_method(struct python *python, struct memory *memory,
			 const struct raw_managed_frame *frame, uint64_t globals)
{
	if (!python_passes_check(python, memory, frame))
		return NULL;

	uint64_t code = frame->code;
	struct python_objects objects = { .layout = &python->layout, .memory = memory };
	uint64_t module = index_module(&python->members, &objects, globals);
	uint64_t name = word_at(&objects, code + python->layout.code_name), member;
	char qualified[sizeof(python->name)];

	for (size_t i = 0; (member = map_get(&python->members, member_key(module, name, i))); i++) {
		if (!python_read_string(&objects, qualified_name_in(python, &objects, member, code),
					qualified))
			continue;

		/* A program can give a function any name. */
		const char *dot = strrchr(qualified, '.');

		return dot && !strcmp(dot + 1, python->name) ? xstrdup(qualified) : NULL;
	}
	return NULL;
}

void python_forget_methods(struct python *python)
{
	map_for_each(entry, &python->methods)
		free(entry->pointer);
	map_deinit(&python->methods);
	map_deinit(&python->members);
}

void python_qualify_name(struct python *python, struct memory *memory,
			 const struct raw_managed_frame *frame, uint64_t globals)
{
	uint64_t key = raw_function_key(globals, frame);

	if (python->methods.count + python->members.count >= MEMBERS_MOST)
		python_forget_methods(python);
	if (!map_get(&python->methods, key))
		map_put_pointer(&python->methods, key,
				seek_method(python, memory, frame, globals)
					?: xstrdup(python->name));
	snprintf(python->name, sizeof(python->name), "%s",
		 (char *)map_get_pointer(&python->methods, key));
}
