/* CPython's reader. The input is both the interpreter's file and all of the process's memory, and
 * addresses wrap around it, so that most pointers lead somewhere. */
#include <string.h>

#include "base/memory.h"
#include "runtime/python/objects.h"
#include "runtime/python/tasks.h"
#include "runtime/runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
	READS_A_CALL = 64
};

struct image {
	struct memory memory;
	const uint8_t *data;
	size_t size;
	unsigned minor;
	unsigned reads_left; /* so that a list in a ring does not slow the search down */
};

static bool read_image(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct image *image = (struct image *)memory;

	if (!image->reads_left || address >> 63)
		return false;
	image->reads_left--;
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % image->size;

		part = MIN(size - done, image->size - offset);
		memcpy((uint8_t *)bytes + done, image->data + offset, part);
	}
	return true;
}

enum {
	VERSION_ADDRESS = 1 << 20,
	RUNTIME_ADDRESS = 8
};

static bool read_file(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	uint32_t version = 3 << 24 | ((struct image *)memory)->minor << 16;

	if (!read_image(memory, address, bytes, size))
		return false;
	if (address == VERSION_ADDRESS)
		memcpy(bytes, &version, sizeof(version));
	else
		memcpy(bytes, (uint64_t[]){ 0x7970677562656478 /* xdebugpy */, version, 0 }, 24);
	return true;
}

static uint64_t find_symbol(const struct runtime_file *file, const char *name, uint64_t *size)
{
	(void)file;
	if (size)
		*size = 16;
	return strcmp(name, "Py_Version") ? RUNTIME_ADDRESS : VERSION_ADDRESS;
}

static void name_frame(void *state, struct image *image, const struct raw_managed_frame *frame)
{
	uint64_t words[RAW_DESCRIPTION_MAX / 8] = { 0 };
	struct description read = {
		words,
		runtime_info(RUNTIME_PYTHON)->reader->describe(state, &image->memory, frame, words)
	};
	struct managed_location location;

	runtime_info(RUNTIME_PYTHON)
		->reader->locate(state, &image->memory, frame, read, &location, 1);
}

static void read_tasks(void *state, struct image *image)
{
	static struct asyncio_awaits awaits;
	struct asyncio_layout layout;
	asyncio_task_vec tasks = { 0 };

	image->reads_left = READS_A_CALL;
	read_image(&image->memory, 0, &layout, sizeof(layout));
	asyncio_list_tasks(state, &layout, &image->memory, &tasks);
	image->reads_left = READS_A_CALL;
	vec_for_each(task, &tasks) {
		asyncio_read_awaits(state, &layout, &image->memory, *task, &awaits);
		asyncio_add_checks(state, &image->memory, &awaits);
	}
	vec_deinit(&tasks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct raw_managed_frame frames[RAW_MANAGED_FRAMES_MAX];

	if (size < 8)
		return 0;

	/* With zeros after it, since most reads are longer than a first input. */
	AUTO_FREE uint8_t *padded = memcpy(xcalloc(1, size + 256), data, size);
	struct image image = {
		{ .read = read_image }, padded, size + 256, 9 + data[0] % 7, READS_A_CALL
	};
	struct image contents = image;
	struct runtime_file file = { "python3", 1, 2, &contents.memory, find_symbol };
	struct attachment attachment = { 0 };

	contents.memory.read = read_file;
	if (runtime_info(RUNTIME_PYTHON)->reader->attach(&file, &image.memory, &attachment) !=
	    ATTACH_DONE)
		return 0;

	void *state = attachment.state;
	struct managed_thread thread = { .thread_pointer = data[1],
					 .frames = &(struct native_frame){ .address = 1 },
					 .frame_count = 1,
					 .is_waiting = true };
	char name[THREAD_NAME_SIZE];
	size_t count =
		runtime_info(RUNTIME_PYTHON)->reader->walk(state, &image.memory, &thread, frames);

	image.reads_left = READS_A_CALL;
	for (size_t i = 0; i < count && i < 8; i++)
		name_frame(state, &image, &frames[i]);
	image.reads_left = READS_A_CALL;
	runtime_info(RUNTIME_PYTHON)
		->reader->thread_name(state, &image.memory, (struct thread_key){ data[1], data[2] },
				      name);
	runtime_info(RUNTIME_PYTHON)->reader->find_lock(state, &image.memory, data[1], data[3]);
	read_tasks(state, &image);

	/* The kernel side's description holds what the process chose, too. */
	size_t sent_size = offsetof(struct python_description, lines) + data[4];
	AUTO_FREE struct python_description *sent = xcalloc(1, sent_size);
	struct managed_location location;

	image.reads_left = 2;
	read_image(&image.memory, 8, sent, sent_size);
	sent->name_text = (struct python_text){ data[5], data[6] % 5, data[6] >> 7 };
	sent->lines_size = data[4] + data[7] % 2;
	runtime_info(RUNTIME_PYTHON)
		->reader->locate(state, &image.memory,
				 &(struct raw_managed_frame){ 1, data[3], 0, 0 },
				 (struct description){ sent, sent_size }, &location, 1);
	image.reads_left = READS_A_CALL;
	python_qualify_name(state, &image.memory, &(struct raw_managed_frame){ .code = data[1] },
			    data[2]);
	runtime_info(RUNTIME_PYTHON)->reader->detach(state);
	return 0;
}
