/* HotSpot's reader. The input gives the offsets of all fields, and is all of the process's memory.
 * Addresses wrap around it, so that most pointers lead somewhere. */
#include "runtime/jvm/hotspot.h"
#include "runtime/jvm/threads.h"
#include "runtime/runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct image {
	struct memory memory;
	const uint8_t *data;
	size_t size;
	size_t bytes_left; /* so that a huge table does not slow the search down */
};

static bool read_image(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct image *image = (struct image *)memory;

	if (size > image->bytes_left)
		return false;
	image->bytes_left -= size;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = image->data[(address + i) % image->size];
	return true;
}

static uint64_t find_symbol(const struct runtime_file *file, const char *name, uint64_t *size)
{
	(void)file, (void)size;
	return hash_string(name);
}

static struct hotspot *make_hotspot(struct memory *memory, const uint8_t *data, size_t size)
{
	struct hotspot *hotspot = xcalloc(1, sizeof(*hotspot));
	uint64_t *offsets = (uint64_t *)&hotspot->vm;
	struct jvm_layout *layout = &hotspot->layout;

	hotspot->version = 17 + 4 * (data[0] % 3);
	for (size_t i = 0; i < sizeof(hotspot->vm) / sizeof(*offsets); i++)
		offsets[i] = data[i % size];
	read_user(memory, layout, sizeof(*layout), 1);
	layout->code_start = layout->interpreter = 0;
	layout->code_size = 1 << 16;
	layout->interpreter_size = 64;
	layout->heaps[JVM_HEAPS_MAX - 1] = (struct jvm_heap){ 0, layout->code_size, 1 };
	layout->nmethod_size = data[0] & 4 ? 0 : layout->nmethod_size;
	hotspot->operation_bytes = 64;
	hotspot->vm.flag_count = 0;
	return hotspot;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;

	const struct runtime_reader *reader = runtime_info(RUNTIME_JVM)->reader;
	struct image image = { { .read = read_image }, data, size, 1 << 13 };
	struct memory *memory = &image.memory;
	struct hotspot *hotspot = make_hotspot(memory, data, size);
	struct raw_managed_frame frames[RAW_MANAGED_FRAMES_MAX];
	struct managed_location locations[4];
	struct native_frame natives[4];
	struct jvm_safepoint safepoint;
	struct runtime_pause pause;
	char name[THREAD_NAME_SIZE];
	__u64 registers[32];

	read_user(memory, registers, sizeof(registers), 2);
	read_user(memory, &safepoint, sizeof(safepoint), 3);
	for (size_t i = 0; i < ARRAY_SIZE(natives); i++) {
		struct native_frame frame = { data[i % size], 8 * i, data[(i + 4) % size] };

		natives[i] = frame;
		reader->name_stub(hotspot, memory, frame.address, name, sizeof(name));
		reader->step_out(hotspot, memory, i % 2 ? NULL : registers, &frame);
	}

	struct managed_thread thread = { .registers = registers,
					 .frames = natives,
					 .frame_count = ARRAY_SIZE(natives) };

	for (size_t i = reader->walk(hotspot, memory, &thread, frames); i-- > 0;)
		reader->locate(hotspot, memory, &frames[i], (struct description){ 0 }, locations,
			       ARRAY_SIZE(locations));
	memory->event_ns = UINT64_MAX / 2;
	reader->find_pause(hotspot, memory, 1,
			   (struct description){ &safepoint, sizeof(safepoint) }, &pause);
	image.bytes_left = 1 << 10;
	jvm_threads_init(hotspot, memory);
	image.bytes_left = 1 << 10;
	reader->thread_name(hotspot, memory, (struct thread_key){ .inner_tid = data[0] }, name);
	reader->find_lock(hotspot, memory, 0, data[0]);
	reader->detach(hotspot);

	struct attachment attachment = { 0 };

	image.bytes_left = 1 << 10;
	if (reader->attach(&(struct runtime_file){ .symbol = find_symbol }, memory, &attachment) ==
	    ATTACH_DONE)
		reader->detach(attachment.state);
	return 0;
}
