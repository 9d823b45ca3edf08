#include "stacks/process/managed.h"

#include <sys/param.h>

#include "base/units.h"
#include "stacks/process/space_private.h"
#include "stacks/unwind/arch.h"

#define RETRY_NS (10 * NS_PER_MS)

struct mapped_file {
	struct runtime_file file;
	struct memory contents;
	struct binary *binary;
	const struct root *root;
	uint64_t bias;
};

static uint64_t find_symbol(const struct runtime_file *file, const char *name, uint64_t *size)
{
	const struct mapped_file *mapped = (const struct mapped_file *)file;
	struct binary_extent symbol = binary_symbol(mapped->binary, mapped->root, name);

	if (size)
		*size = symbol.size;
	return symbol.address ? symbol.address + mapped->bias : 0;
}

static bool read_contents(struct memory *contents, uint64_t address, void *bytes, size_t size)
{
	const struct mapped_file *mapped =
		(const void *)((char *)contents - offsetof(struct mapped_file, contents));
	struct bytes found = binary_bytes(mapped->binary, address - mapped->bias, size);

	return found.size == size && memcpy(bytes, found.data, size);
}

static enum attach_result attach(struct space *space, const struct region *region)
{
	enum runtime runtime = region->module->runtime;
	const struct runtime_reader *reader = runtime_info(runtime)->reader;
	struct mapped_file mapped = {
		.file = { .path = region->module->path,
			  .code_start = region->start,
			  .code_end = region->end,
			  .contents = &mapped.contents,
			  .symbol = find_symbol },
		.contents = { .read = read_contents },
		.binary = region->module,
		.root = space->proc.root,
		.bias = region->bias,
	};
	struct attachment attachment = { 0 };
	struct space_memory memory;

	if (ARCH_HAS_LINK_REGISTER && reader->other_machine_note) {
		notes_give(&space->spaces->notes, reader->other_machine_note);
		return ATTACH_UNSUPPORTED;
	}
	vec_for_each(other, &space->layout->regions)
		if (other->module == region->module && other->bias == region->bias)
			mapped.file.code_end = MAX(mapped.file.code_end, other->end);
	space_memory_init(&memory, space);

	enum attach_result result = reader->attach(&mapped.file, &memory.memory, &attachment);

	space_memory_deinit(&memory);
	if (result == ATTACH_UNSUPPORTED)
		notes_give(&space->spaces->notes, attachment.note);
	if (result == ATTACH_DONE) {
		space->managed = xcalloc(1, sizeof(*space->managed));
		*space->managed = (struct managed){ .users = 1,
						    .runtime = runtime,
						    .reader = reader,
						    .state = attachment.state,
						    .walker = attachment.walker };
	}
	return result;
}

const struct managed *space_managed(struct space *space)
{
	if (space->managed || !space->attach_ns || clock_ns(CLOCK_MONOTONIC) < space->attach_ns)
		return space->managed;
	space->attach_ns = 0;
	vec_for_each(region, &space->layout->regions) {
		if (!region->module || !runtime_info(region->module->runtime)->reader)
			continue;

		enum attach_result result = attach(space, region);

		if (result == ATTACH_DONE)
			break;
		if (result == ATTACH_LATER)
			space->attach_ns = clock_ns(CLOCK_MONOTONIC) + RETRY_NS;
	}
	return space->managed;
}

struct managed *managed_share(struct managed *managed)
{
	if (managed)
		managed->users++;
	return managed;
}

void managed_release(struct managed *managed)
{
	if (!managed || --managed->users)
		return;
	managed->reader->detach(managed->state);
	free(managed);
}
