#include "runtime/jvm/metadata.h"

#include <sys/param.h>

enum {
	BODY_BYTES_MOST = 1 << 20,
	LINES_BYTES_MOST = 1 << 16,
	FIELDS_BYTES_MOST = 1 << 14,
	SUPERCLASSES_MOST = 16
};

/* A longer one is cut. */
static bool read_symbol(const struct hotspot *hotspot, struct memory *memory, uint64_t symbol,
			char *text, size_t size)
{
	size_t length = MIN(read_u16(memory, symbol + hotspot->vm.symbol_length), size - 1);

	text[length] = '\0';
	return length && read_user(memory, text, length, symbol + hotspot->vm.symbol_text) &&
	       strlen(text) == length;
}

static bool read_pool_symbol(const struct hotspot *hotspot, struct memory *memory, uint64_t pool,
			     uint32_t index, char *text, size_t size)
{
	const struct vm_structs *vm = &hotspot->vm;

	return index && index < read_u32(memory, pool + vm->pool_length) &&
	       read_symbol(hotspot, memory, read_u64(memory, pool + vm->pool_size + 8ULL * index),
			   text, size);
}

bool klass_name(const struct hotspot *hotspot, struct memory *memory, uint64_t klass, char *name)
{
	if (!read_symbol(hotspot, memory, read_u64(memory, klass + hotspot->vm.klass_name), name,
			 HOTSPOT_NAME_SIZE))
		return false;

	/* A hidden class ends in its address, which would differ from run to run. */
	char *suffix = strstr(name, "+0x");

	if (suffix)
		*suffix = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return true;
}

static char *keep_text(struct hotspot *hotspot, const char *text)
{
	return memcpy(hotspot_keep(hotspot, strlen(text) + 1), text, strlen(text));
}

/* The table of lines follows the bytecode, and other tables follow it. */
static struct copy keep_lines(struct hotspot *hotspot, struct memory *memory, uint64_t body,
			      uint64_t start)
{
	const struct vm_structs *vm = &hotspot->vm;
	uint64_t end = body + 8ULL * read_u32(memory, body + vm->body_words);

	if (!(read_u16(memory, body + vm->body_flags) & vm->body_has_lines) || end <= start ||
	    end - start > BODY_BYTES_MOST)
		return (struct copy){ 0 };

	size_t size = MIN(end - start, LINES_BYTES_MOST);
	uint8_t *bytes = hotspot_keep(hotspot, size);

	return (struct copy){ .bytes = bytes,
			      .size = read_user(memory, bytes, size, start) ? size : 0 };
}

/* What lies there now. An unloaded one may still look whole, so it is remembered only if it is
 * known to have been in use in the present generation. */
static const struct method *method_read(struct hotspot *hotspot, struct memory *memory,
					uint64_t address, bool is_in_use)
{
	const struct vm_structs *vm = &hotspot->vm;
	uint32_t generation = hotspot_generation(hotspot, memory);
	uint64_t body = read_u64(memory, address + vm->method_body);
	uint64_t pool = read_u64(memory, body + vm->body_pool);
	uint64_t klass = read_u64(memory, pool + vm->pool_holder);
	char name[2 * HOTSPOT_NAME_SIZE], file[HOTSPOT_NAME_SIZE];

	if (!klass || !klass_name(hotspot, memory, klass, name))
		return NULL;

	size_t dot = strlen(name);

	name[dot] = '.';
	if (!read_pool_symbol(hotspot, memory, pool, read_u16(memory, body + vm->body_name),
			      name + dot + 1, HOTSPOT_NAME_SIZE))
		return NULL;

	struct method *method = map_get_pointer(&hotspot->methods, address);
	uint64_t bytecode = body + vm->body_size;
	bool is_known = method && method->bytecode == bytecode && !strcmp(method->name, name);

	if (!is_in_use)
		return is_known ? method : NULL;
	if (is_known && method->last_generation == generation)
		return method;
	if (!is_known) {
		if (!read_pool_symbol(hotspot, memory, pool, read_u16(memory, pool + vm->pool_file),
				      file, sizeof(file)))
			file[0] = '\0';
		method = hotspot_keep(hotspot, sizeof(*method));
		*method = (struct method){ .name = keep_text(hotspot, name),
					   .file = keep_text(hotspot, file),
					   .bytecode = bytecode,
					   .bytecode_size =
						   read_u16(memory, body + vm->body_code_size),
					   .first_generation = generation };
		method->lines = keep_lines(hotspot, memory, body, bytecode + method->bytecode_size);
	}
	if (!hotspot_is_unchanged(hotspot, memory))
		return NULL;
	method->last_generation = generation;
	map_put_pointer(&hotspot->methods, address, method);
	return method;
}

const struct method *method_in_generation(struct hotspot *hotspot, struct memory *memory,
					  uint64_t address, uint32_t generation)
{
	const struct method *method = map_get_pointer(&hotspot->methods, address), *present;
	uint32_t earliest = generation & JVM_UNLOADED_MASK;

	if (generation == hotspot_generation(hotspot, memory) &&
	    (present = method_read(hotspot, memory, address, true)))
		return present;
	if (!method || method->first_generation > earliest)
		return NULL;
	return generation <= method->last_generation ? method
						     : method_read(hotspot, memory, address, false);
}

static uint32_t stream_signed(struct stream *stream)
{
	uint32_t number = stream_number(stream);

	return number >> 1 ^ -(number & 1);
}

/* Pairs of steps in bytecode and line, in one byte where they fit. They are not in order. */
uint32_t method_line(const struct hotspot *hotspot, const struct method *method, uint32_t index)
{
	struct stream stream = hotspot_stream(hotspot, method->lines);
	uint32_t at = 0, line = 0, best_at = 0, best_line = 0;

	for (uint8_t steps; (steps = stream_byte(&stream));) {
		at += steps == UINT8_MAX ? stream_signed(&stream) : steps >> 3;
		line += steps == UINT8_MAX ? stream_signed(&stream) : steps & 7;
		if (at == index)
			return line;
		if (at < index && at >= best_at) {
			best_at = at;
			best_line = line;
		}
	}
	return best_line;
}

struct field {
	uint32_t name_index, offset;
};

/* Version 17 has a row of 16-bit numbers for each. */
static struct field next_in_rows(const struct vm_structs *vm, struct stream *rows)
{
	size_t row = rows->at;

	rows->at += 2 * MAX(vm->field_slots, 1);
	return (struct field){
		.name_index = copy_number(rows->copy, row + 2 * vm->field_name_slot, 2),
		.offset = copy_number(rows->copy, row + 2 * vm->field_offset_slot, 4) >>
			  vm->field_tag_bits % 32
	};
}

static struct field next_in_stream(const struct vm_structs *vm, struct stream *stream)
{
	uint32_t name_index = stream_number(stream);

	stream_number(stream); /* the signature */

	uint32_t offset = stream_number(stream);

	stream_number(stream); /* the access flags */

	uint32_t flags = stream_number(stream);
	const uint64_t optional[] = { vm->field_initialized_bit, vm->field_generic_bit,
				      vm->field_contended_bit };

	for (size_t i = 0; i < ARRAY_SIZE(optional); i++)
		if (flags >> optional[i] % 32 & 1)
			stream_number(stream);
	return (struct field){ .name_index = name_index, .offset = offset };
}

static uint32_t own_field(const struct hotspot *hotspot, struct memory *memory, uint64_t klass,
			  const char *name)
{
	const struct vm_structs *vm = &hotspot->vm;
	bool has_rows = hotspot->version == 17;
	uint64_t array = read_u64(memory, klass + vm->klass_fields);
	uint64_t pool = read_u64(memory, klass + vm->klass_pool);
	size_t size = (size_t)read_u32(memory, array + vm->array_length) << has_rows;
	uint8_t bytes[FIELDS_BYTES_MOST];
	struct stream stream =
		hotspot_stream(hotspot, (struct copy){ .bytes = bytes, .size = size });
	char text[HOTSPOT_NAME_SIZE];

	if (size > sizeof(bytes) || !read_user(memory, bytes, size, array + vm->array_items))
		return 0;

	uint32_t count =
		has_rows ? read_u16(memory, klass + vm->klass_field_count) : stream_number(&stream);

	if (!has_rows)
		stream_number(&stream); /* the count of injected ones, which come last */
	while (count-- && !stream_has_ended(&stream)) {
		struct field field =
			has_rows ? next_in_rows(vm, &stream) : next_in_stream(vm, &stream);

		if (read_pool_symbol(hotspot, memory, pool, field.name_index, text, sizeof(text)) &&
		    !strcmp(text, name))
			return field.offset;
	}
	return 0;
}

uint32_t klass_field(const struct hotspot *hotspot, struct memory *memory, uint64_t klass,
		     const char *name)
{
	uint32_t offset = 0;

	for (int i = 0; klass && !offset && i < SUPERCLASSES_MOST; i++) {
		offset = own_field(hotspot, memory, klass, name);
		klass = read_u64(memory, klass + hotspot->vm.klass_super);
	}
	return offset;
}
