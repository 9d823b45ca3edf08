/* V8's reader. Two bytes of the input make each word of the process's memory. An object's type is a
 * part of its address, so that most pointers pass their check and the search goes deep. */
#include <assert.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/runtime.h"
#include "runtime/v8/layout.h"
#include "runtime/v8/maglev.h"
#include "runtime/v8/objects.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MAPS (1ULL << 40)
#define CONSTANTS (1ULL << 41)

enum {
	TYPE_SHIFT = 24,
	OBJECT_BYTES = 1024,
	CHUNK_BYTES = 256 * 1024,
	FIRST_TYPE = V8_STRING_TYPES_END,
	READS_MOST = 1 << 10,
	MAGLEV_FLAGS_AT = 48,
	MAGLEV = 11
};

static const char *const type_names[] = {
	"JSFunction", "ContextType",       "SharedFunction", "ScopeInfo",
	"Script_",    "DebugInfo",         "BytecodeA",      "Code_",
	"FixedArray", "InstructionStream", "ByteArray_",
};

struct image {
	struct memory memory;
	const uint8_t *data;
	size_t words;
	unsigned reads_left;
	const struct v8_layout *layout;
};

static uint64_t object_of(uint64_t type, uint64_t number)
{
	return (type << TYPE_SHIFT) + (1 + number) * OBJECT_BYTES + 1;
}

/* The way from machine code to its function is too long to be found by chance. 0 elsewhere. */
static uint64_t fitting_type(const struct v8_layout *layout, uint64_t type, uint64_t offset)
{
	if (type == layout->stream_type && offset == layout->stream_code)
		return layout->code_type;
	if (type == layout->code_type && offset == layout->code_deopt)
		return layout->deopt_type;
	if ((type == layout->deopt_type && offset == layout->deopt_shared) ||
	    (type == layout->shared_type && offset == layout->wrapper_shared))
		return layout->shared_type;
	if (type == layout->deopt_type && offset == V8_ARRAY_ITEMS)
		return layout->byte_array_type;
	if (type == layout->shared_type && offset == layout->shared_name)
		return layout->scope_type;
	return 0;
}

static uint64_t word_at(const struct image *image, uint64_t address)
{
	size_t index = (address / OBJECT_BYTES * 16 + address % OBJECT_BYTES / 8) % image->words;
	uint64_t kind = image->data[2 * index] % 32, number = image->data[2 * index + 1];

	if (address >= MAPS)
		return (address - MAPS) / 16 << 32;
	if (address % CHUNK_BYTES == 0)
		return CHUNK_BYTES;
	if (address % OBJECT_BYTES == 0)
		return MAPS + (address >> TYPE_SHIFT) * 16 + 1;

	uint64_t type = fitting_type(image->layout, address >> TYPE_SHIFT, address % OBJECT_BYTES);

	if (type && image->data[2 * index] < 128)
		return object_of(type, number);
	if (address >> TYPE_SHIFT == image->layout->code_type &&
	    address % OBJECT_BYTES == MAGLEV_FLAGS_AT && number % 2)
		return (uint64_t)MAGLEV << 32;
	if (kind < ARRAY_SIZE(type_names))
		return object_of(FIRST_TYPE + kind, number);
	if (kind < 16)
		return object_of(number % 32, kind + number / 32);
	if (kind < 22)
		return number << 32 | (kind - 16) << 12;
	if (kind < 26)
		return address + 8 * number;
	return kind < 28 ? number : number * 0x0101010101010101 >> (kind - 28) * 7;
}

static bool read_image(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct image *image = (struct image *)memory;

	if (!image->reads_left || address >> 42 || size > 4 * OBJECT_BYTES)
		return false;
	image->reads_left--;
	for (size_t done = 0, part; done < size; done += part) {
		uint64_t skew = (address + done) % 8, word = word_at(image, address + done - skew);

		part = MIN(size - done, 8 - skew);
		memcpy((uint8_t *)bytes + done, (uint8_t *)&word + skew, part);
	}
	return true;
}

static bool confirm_image(struct memory *memory)
{
	return ((struct image *)memory)->reads_left % 4;
}

/* A constant's address holds its value. */
static bool read_file(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	(void)memory;
	if (size == sizeof(int32_t))
		memcpy(bytes, &(int32_t){ (int32_t)(address - CONSTANTS) }, size);
	else
		memset(bytes, 2, size);
	return true;
}

static const int32_t *version;

static uint64_t find_symbol(const struct runtime_file *file, const char *name, uint64_t *size)
{
	(void)file;
	if (size)
		*size = 600;
	for (size_t i = 0; i < ARRAY_SIZE(type_names); i++)
		if (strstr(name, type_names[i]))
			return CONSTANTS + FIRST_TYPE + i;
	return CONSTANTS + (strstr(name, "major")   ? version[0]
			    : strstr(name, "minor") ? version[1]
						    : 8);
}

static void name_frame(void *state, struct image *image, const struct raw_managed_frame *frame)
{
	uint64_t words[RAW_DESCRIPTION_MAX / 8] = { 0 };
	struct managed_location locations[4];

	image->reads_left = READS_MOST;

	struct description read = {
		words,
		runtime_info(RUNTIME_V8)->reader->describe(state, &image->memory, frame, words)
	};
	size_t count = runtime_info(RUNTIME_V8)
			       ->reader->locate(state, &image->memory, frame, read, locations, 4);

	assert(read.size <= sizeof(words) && count <= 4);
	for (size_t i = 0; i < count; i++)
		assert(locations[i].name ? strlen(locations[i].name) > 0 : i == 0);
}

struct translations {
	struct memory memory;
	const struct v8_layout *layout;
	const uint8_t *data;
	size_t size;
};

enum {
	CODE = 0x1000,
	SAFEPOINTS = 0x2000,
	DEOPT = 0x3000,
	TRANSLATIONS = 0x4000,
	TRANSLATIONS_MAP = 0x5000
};

/* A code object with one good safepoint, whose translations are the input. */
static bool read_translations(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	const struct translations *input = (struct translations *)memory;
	static const uint8_t safepoints[24] = {
		[4] = 1, [8] = 1 | 1 << 4 | 1 << 7, [16] = 9, 1, 1
	};
	const uint64_t words[][2] = {
		{ CODE + input->layout->code_start, SAFEPOINTS },
		{ DEOPT + V8_ARRAY_ITEMS, TRANSLATIONS + 1 },
		{ DEOPT + V8_ARRAY_ITEMS + 8 * 13, (uint64_t)input->data[1] << 32 },
		{ TRANSLATIONS, TRANSLATIONS_MAP + 1 },
		{ TRANSLATIONS + V8_ARRAY_LENGTH, input->size << 32 },
		{ TRANSLATIONS_MAP + 8, (uint64_t)input->layout->byte_array_type << 32 },
	};

	memset(bytes, 0, size);
	if (address == TRANSLATIONS + V8_ARRAY_ITEMS)
		memcpy(bytes, input->data, MIN(size, input->size));
	else if (address >= SAFEPOINTS && address + size <= SAFEPOINTS + sizeof(safepoints))
		memcpy(bytes, safepoints + (address - SAFEPOINTS), size);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (address == words[i][0])
			memcpy(bytes, &words[i][1], MIN(size, 8));
	return true;
}

static bool check_safepoint(void *context, const struct maglev_safepoint *safepoint)
{
	(void)context;
	assert(safepoint->return_offset == 9 && safepoint->frame_count <= MAGLEV_FRAMES_MOST);
	return true;
}

static void read_safepoints(const struct image *image, const uint8_t *data, size_t size)
{
	struct translations input = { { .read = read_translations }, image->layout, data, size };
	struct v8_optimised optimised = { .code = CODE + 1, .deopt = DEOPT + 1 };

	maglev_each_safepoint(image->layout, &input.memory, &optimised, check_safepoint, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const int32_t versions[][2] = { { 10, 2 }, { 11, 3 }, { 12, 4 }, { 13, 6 } };
	static struct raw_managed_frame frames[RAW_MANAGED_FRAMES_MAX];

	if (size < 16)
		return 0;
	version = versions[data[0] % ARRAY_SIZE(versions)];

	struct runtime_file file = { .contents = &(struct memory){ .read = read_file },
				     .symbol = find_symbol };
	struct attachment attachment = { 0 };
	const struct v8_layout *layout = (const void *)attachment.walker.layout;
	struct image image = { { .read = read_image, .confirm = confirm_image },
			       data + 4,
			       (size - 4) / 2,
			       READS_MOST,
			       layout };
	enum attach_result result =
		runtime_info(RUNTIME_V8)->reader->attach(&file, &image.memory, &attachment);

	assert(result == ATTACH_DONE);

	struct native_frame natives[] = { { .address = word_at(&image, 8), .sp = 64 },
					  { .sp = 256 } };
	struct managed_thread thread = { .registers = (const __u64[32]){ 0 },
					 .frames = natives,
					 .frame_count = 2,
					 .is_waiting = true };
	size_t count = runtime_info(RUNTIME_V8)
			       ->reader->walk(attachment.state, &image.memory, &thread, frames);

	for (size_t i = 0; i < count && i < 4; i++)
		name_frame(attachment.state, &image, &frames[i]);

	/* The walk seldom gets that far by itself. */
	uint64_t shared = object_of(layout->shared_type, data[1]);
	uint64_t stream = object_of(layout->stream_type, data[1]) - 1;
	uint32_t position = data[2] | (data[3] & 1U) << 31;
	struct v8_optimised optimised = { 0 };

	image.reads_left = READS_MOST;
	v8_load_optimised(&image.memory, layout, stream, &optimised);
	name_frame(attachment.state, &image,
		   &(struct raw_managed_frame){
			   shared, position, v8_function_check(&image.memory, layout, shared), 0 });
	name_frame(attachment.state, &image,
		   &(struct raw_managed_frame){ stream, position, optimised.check, 0 });

	read_safepoints(&image, data, size);

	/* The kernel side's description holds what the process chose, too. */
	struct managed_location location;

	runtime_info(RUNTIME_V8)
		->reader->locate(attachment.state, &image.memory,
				 &(struct raw_managed_frame){ .code = 1 },
				 (struct description){ data + 4, size - 4 }, &location, 1);
	runtime_info(RUNTIME_V8)->reader->detach(attachment.state);
	return 0;
}
