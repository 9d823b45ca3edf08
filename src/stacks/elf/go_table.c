#include "stacks/elf/go_table.h"

#include <sys/param.h>

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
	HEADER_SIZE = 8, /* before its words */
	SEARCH_SIZE_LIMIT = 256 << 20,
	VALUE_RUN_LIMIT = 1 << 20,
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2,
	TABLE_OF_INLINED_CALLS = 2,
	DATA_OF_INLINED_CALLS = 3,
	INLINE_DEPTH_LIMIT = 64,
};

/* Offsets in a function's record, from the end of its entry address. */
enum field {
	FIELD_NAME = 0,
	FIELD_FRAME_SIZES = 12,
	FIELD_FILES = 16,
	FIELD_LINES = 20,
	FIELD_TABLE_COUNT = 24,
	FIELD_UNIT = 28,
	FIELD_END_1_16 = 36, /* the last four bytes: an id, flags, padding, the count of data */
	FIELD_END_1_20 = 40,
};

/* Indexes of words in the runtime's description of a module. */
enum module_word {
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
	MODULE_FUNCTION_DATA_1_27 = 43,
};

struct go_table {
	uint32_t magic;
	size_t instruction_size;
	size_t entry_width; /* of the two numbers that the index has for each function */
	uint64_t text_address, function_count;
	struct bytes names, units, files, values, functions;
	struct bytes function_data; /* holds the trees of inlined calls; may be empty */
};

struct function {
	uint64_t entry;
	struct bytes fields;
};

static bool has_header(struct bytes bytes)
{
	uint64_t magic = bytes_number(bytes, 0, 6), instruction_size = bytes_number(bytes, 6, 1);

	return (magic == MAGIC_1_16 || magic == MAGIC_1_18 || magic == MAGIC_1_20) &&
	       (instruction_size == 1 || instruction_size == 4) && bytes_number(bytes, 7, 1) == 8;
}

static uint64_t header_word(struct bytes bytes, size_t index)
{
	return bytes_number(bytes, HEADER_SIZE + 8 * index, 8);
}

struct go_table *go_table_parse(struct bytes bytes, uint64_t text_address,
				struct bytes function_data)
{
	if (!has_header(bytes))
		return NULL;

	struct go_table *table = xcalloc(1, sizeof(*table));
	struct bytes *parts[] = { &table->names, &table->units, &table->files, &table->values,
				  &table->functions };

	table->magic = bytes_number(bytes, 0, 4);
	table->instruction_size = bytes_number(bytes, 6, 1);

	bool relative = table->magic != MAGIC_1_16;

	table->entry_width = relative ? 4 : 8;
	table->function_data = function_data;
	if (relative)
		table->text_address = header_word(bytes, 2) ? header_word(bytes, 2) : text_address;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		*parts[i] = bytes_from(bytes, header_word(bytes, 2 + relative + i));
	table->function_count =
		MIN(header_word(bytes, 0), table->functions.size / (2 * table->entry_width));
	return table;
}

void go_table_destroy(struct go_table *table)
{
	free(table);
}

bool elf_file_is_go(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file_section(file, ".gopclntab", &header) ||
	       elf_file_section(file, ".go.buildinfo", &header);
}

/* An external linker merges the table into the other relocated data. */
static bool find_table(const struct elf_file *file, uint64_t *address)
{
	GElf_Shdr header;

	if (elf_file_section(file, ".gopclntab", &header) ||
	    elf_file_section(file, ".data.rel.ro.gopclntab", &header)) {
		*address = header.sh_addr;
		return true;
	}
	if (!elf_file_section(file, ".data.rel.ro", &header))
		return false;

	struct bytes data =
		bytes_slice(file->image, header.sh_offset, MIN(header.sh_size, SEARCH_SIZE_LIMIT));

	for (size_t at = 0; at < data.size; at += 8) {
		if (has_header(bytes_from(data, at))) {
			*address = header.sh_addr + at;
			return true;
		}
	}
	return false;
}

/* The runtime's description of the module starts with the table's address. */
static struct bytes find_module_data(const struct elf_file *file, uint64_t table_address)
{
	static const char *const sections[] = { ".go.module", ".noptrdata" };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		struct bytes data = elf_file_section_bytes(file, sections[i]);

		for (size_t at = 0; at < MIN(data.size, SEARCH_SIZE_LIMIT); at += 8)
			if (bytes_number(data, at, 8) == table_address)
				return bytes_from(data, at);
	}
	return (struct bytes){ 0 };
}

/* Some linkers leave a pointer zero in the file, and its value in the relocation alone. */
static uint64_t relocated_value(const struct elf_file *file, uint64_t address)
{
	struct bytes entries = elf_file_section_bytes(file, ".rela.dyn");

	for (size_t at = 0; bytes_number(entries, at, 8); at += sizeof(Elf64_Rela))
		if (bytes_number(entries, at, 8) == address)
			return bytes_number(entries, at + offsetof(Elf64_Rela, r_addend), 8);
	return 0;
}

uint64_t go_function_data_address(struct bytes module, uint32_t magic, uint64_t table_address)
{
	if (magic != MAGIC_1_20)
		return bytes_number(module, 8 * MODULE_FUNCTION_DATA_1_18, 8);

	uint64_t newest = bytes_number(module, 8 * MODULE_FUNCTION_DATA_1_27, 8);

	/* Go 1.27 kept the magic. Its word points into the table; before, it counted text sections.
	 */
	return newest > table_address ? newest
				      : bytes_number(module, 8 * MODULE_FUNCTION_DATA_1_20, 8);
}

struct go_table *go_table_open(const struct elf_file *file)
{
	uint64_t address;

	if (!elf_file_is_go(file) || !find_table(file, &address))
		return NULL;

	struct bytes bytes = elf_file_bytes_at(file, address), data = { 0 };
	struct bytes module = find_module_data(file, address);
	uint64_t magic = bytes_number(bytes, 0, 4), text = bytes_number(module, 8 * MODULE_TEXT, 8);

	/* Not every header says where Go's code starts, and C code may come before it. */
	if (!text)
		text = relocated_value(file, address + HEADER_SIZE + 16);
	if (module.size && magic != MAGIC_1_16)
		data = elf_file_bytes_at(file, go_function_data_address(module, magic, address));
	return go_table_parse(bytes, text, data);
}

static uint64_t index_number(const struct go_table *table, uint64_t position)
{
	return bytes_number(table->functions, position * table->entry_width, table->entry_width);
}

static bool find_function(const struct go_table *table, uint64_t address, struct function *function)
{
	uint64_t offset = address - table->text_address, low = 0, high = table->function_count;

	if (!high || offset < index_number(table, 0) || offset >= index_number(table, 2 * high))
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (index_number(table, 2 * middle) <= offset)
			low = middle;
		else
			high = middle;
	}
	function->entry = table->text_address + index_number(table, 2 * low);
	function->fields = bytes_from(
		bytes_from(table->functions, index_number(table, 2 * low + 1)), table->entry_width);
	return function->fields.size > 0;
}

static uint32_t field_of(const struct function *function, uint64_t field)
{
	return bytes_number(function->fields, field, 4);
}

uint64_t go_table_find_name(const struct go_table *table, const char *name)
{
	size_t size = strlen(name) + 1;

	for (uint64_t i = 0; i < table->function_count; i++) {
		uint64_t fields = index_number(table, 2 * i + 1) + table->entry_width;

		if (bytes_match(table->names,
				bytes_number(table->functions, fields + FIELD_NAME, 4), name, size))
			return table->text_address + index_number(table, 2 * i);
	}
	return 0;
}

static uint32_t take_varint(struct bytes *rest)
{
	uint32_t value = 0;

	for (unsigned int shift = 0; shift < 32 && rest->size; shift += 7) {
		uint8_t byte = rest->data[0];

		*rest = bytes_from(*rest, 1);
		value |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* A series of runs, each a zigzag change of the value and a length. Negative if there is none. */
static int32_t value_at(const struct go_table *table, const struct function *function,
			uint64_t field, uint64_t address)
{
	struct bytes rest = bytes_from(table->values, field_of(function, field));
	uint64_t end = function->entry;
	uint32_t value = -1;

	for (size_t run = 0; field_of(function, field) && run < VALUE_RUN_LIMIT; run++) {
		uint32_t change = take_varint(&rest);

		if (!change && run)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += take_varint(&rest) * table->instruction_size;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

static size_t fields_end(const struct go_table *table)
{
	return table->magic == MAGIC_1_20 ? FIELD_END_1_20 : FIELD_END_1_16;
}

/* After a function's fields come the offsets of its further tables, then those of its data. */
static struct bytes inlined_calls_of(const struct go_table *table, const struct function *function)
{
	uint64_t table_count = field_of(function, FIELD_TABLE_COUNT);
	uint64_t data_count = bytes_number(function->fields, fields_end(table) - 1, 1);

	if (table_count <= TABLE_OF_INLINED_CALLS || data_count <= DATA_OF_INLINED_CALLS)
		return (struct bytes){ 0 };
	return bytes_from(
		table->function_data,
		field_of(function, fields_end(table) + 4 * (table_count + DATA_OF_INLINED_CALLS)));
}

struct position {
	uint64_t address; /* where the line tables tell of this level */
	uint32_t name;
};

/* Innermost first. Trees that do not lead out to the real function are not believed: a later Go
 * may keep them elsewhere. */
static size_t find_positions(const struct go_table *table, const struct function *function,
			     uint64_t address, struct position *positions)
{
	struct bytes calls = inlined_calls_of(table, function);
	bool is_compact = table->magic == MAGIC_1_20;
	uint64_t field = fields_end(table) + 4 * TABLE_OF_INLINED_CALLS, at = address;

	for (size_t count = 0; calls.size && count < INLINE_DEPTH_LIMIT; count++) {
		int64_t index = value_at(table, function, field, at);

		if (index < 0) {
			positions[count] = (struct position){ at, field_of(function, FIELD_NAME) };
			return count + 1;
		}

		struct bytes call =
			bytes_from(calls, is_compact ? 16 * index + 4 : 20 * index + 12);
		uint32_t name = bytes_number(call, 0, 4);

		positions[count] = (struct position){ at, name };
		at = function->entry + bytes_number(call, 4, 4);
		if (!call.size || name >= table->names.size ||
		    (name && table->names.data[name - 1]) ||
		    value_at(table, function, FIELD_LINES, at) < 0)
			break;
	}
	positions[0] = (struct position){ address, field_of(function, FIELD_NAME) };
	return 1;
}

static struct go_location location_of(const struct go_table *table, const struct function *function,
				      struct position position)
{
	int32_t file = value_at(table, function, FIELD_FILES, position.address);
	uint64_t slot = (uint64_t)field_of(function, FIELD_UNIT) + file;

	return (struct go_location){
		.function = bytes_string(table->names, position.name),
		.file = file < 0 ? NULL
				 : bytes_string(table->files,
						bytes_number(table->units, 4 * slot, 4)),
		.line = value_at(table, function, FIELD_LINES, position.address),
	};
}

size_t go_table_locate(const struct go_table *table, uint64_t address,
		       struct go_location *locations, size_t capacity)
{
	struct position positions[INLINE_DEPTH_LIMIT];
	struct function function;

	/* Without a line it is padding, or C code between Go's. */
	if (!find_function(table, address, &function) ||
	    value_at(table, &function, FIELD_LINES, address) < 0)
		return 0;

	size_t depth = find_positions(table, &function, address, positions);
	size_t count = MIN(depth, capacity);

	for (size_t i = 0; i < count; i++)
		locations[i] = location_of(table, &function, positions[depth - count + i]);
	return count;
}

static enum go_frame_kind kind_of(const struct go_table *table, const struct function *function)
{
	static const struct {
		const char *name;
		enum go_frame_kind kind;
	} special[] = {
		{ "runtime.goexit", GO_FRAME_OUTERMOST },
		{ "runtime.mstart", GO_FRAME_OUTERMOST },
		{ "runtime.rt0_go", GO_FRAME_OUTERMOST },
		{ "runtime.mcall", GO_FRAME_NEW_STACK },
		{ "runtime.morestack", GO_FRAME_GROWS },
		{ "runtime.systemstack", GO_FRAME_SWITCHES },
		{ "runtime.asmcgocall", GO_FRAME_SWITCHES },
		{ "runtime.cgocallback", GO_FRAME_CALLBACK },
		{ "runtime.callCgoMmap", GO_FRAME_MOVES_SP },
		{ "runtime.callCgoMunmap", GO_FRAME_MOVES_SP },
		{ "runtime.callCgoSigaction", GO_FRAME_MOVES_SP },
		{ "crosscall2", GO_FRAME_FOREIGN },
		{ "runtime.clone", GO_FRAME_CLONE },
		{ "runtime.asyncPreempt", GO_FRAME_INJECTED },
		{ "runtime.sigpanic", GO_FRAME_INJECTED },
		/* Marked as a top frame, but the kernel's signal frame lies beyond it. */
		{ "runtime.sigtramp", GO_FRAME_PLAIN },
	};
	uint64_t flags = bytes_number(function->fields, fields_end(table) - 3, 1);

	for (size_t i = 0; i < ARRAY_SIZE(special); i++)
		if (bytes_match(table->names, field_of(function, FIELD_NAME), special[i].name,
				strlen(special[i].name) + 1))
			return special[i].kind;
	if ((flags & FLAG_TOP_FRAME) ||
	    BYTES_MATCH(table->names, field_of(function, FIELD_NAME), "_rt0_"))
		return GO_FRAME_OUTERMOST;
	return flags & FLAG_WRITES_SP ? GO_FRAME_MOVES_SP : GO_FRAME_PLAIN;
}

bool go_table_frame(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
	struct function function;

	if (!find_function(table, address, &function))
		return false;
	frame->kind = kind_of(table, &function);
	frame->size = value_at(table, &function, FIELD_FRAME_SIZES, address);
	return frame->size >= 0;
}
