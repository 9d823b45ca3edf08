#include "stacks/symbols/kernel_symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/elf/elf_file.h"
#include "stacks/symbols/demangle.h"

struct added {
	uint64_t address, size;
	char *name;
};

struct kernel_symbols {
	const char *folder;
	struct kernel_inquiry *inquiry; /* may be NULL */
	struct kernel_listing *listing; /* NULL until it is needed */
	VEC(struct added) added;
	char build_id[BUILD_ID_TEXT_SIZE];
	uint64_t modules_checked_ns;
	char *name; /* of the latest answer */
};

static void read_build_id(char text[BUILD_ID_TEXT_SIZE])
{
	AUTO_CLOSE int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	uint8_t notes[4096];
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));

	build_id_format(build_id_in_notes((struct bytes){ notes, MAX(size, 0) }), text);
}

static struct kernel_listing *listing_of(struct kernel_symbols *symbols)
{
	if (!symbols->listing)
		symbols->listing = kernel_listing_read(symbols->folder);
	return symbols->listing;
}

struct kernel_symbols *kernel_symbols_create(const char *folder, const struct kernel_oracle *oracle)
{
	struct kernel_symbols *symbols = xcalloc(1, sizeof(*symbols));

	symbols->folder = folder;
	symbols->inquiry = oracle ? kernel_inquiry_create(oracle, folder) : NULL;
	if (!symbols->inquiry)
		listing_of(symbols);
	read_build_id(symbols->build_id);
	return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	vec_for_each(added, &symbols->added)
		free(added->name);
	vec_deinit(&symbols->added);
	kernel_listing_destroy(symbols->listing);
	kernel_inquiry_destroy(symbols->inquiry);
	free(symbols->name);
	free(symbols);
}

bool kernel_symbols_hidden(const struct kernel_symbols *symbols)
{
	return !symbols->inquiry && kernel_listing_is_empty(symbols->listing);
}

void kernel_symbols_remove(struct kernel_symbols *symbols, uint64_t address)
{
	if (symbols->listing)
		kernel_listing_remove(symbols->listing, address);
	vec_for_each(added, &symbols->added) {
		if (added->address == address) {
			free(added->name);
			*added = symbols->added.items[--symbols->added.count];
			return;
		}
	}
}

void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t address, uint64_t size,
			const char *name)
{
	kernel_symbols_remove(symbols, address);
	vec_push(&symbols->added, (struct added){ address, size, xstrdup(name) });
}

/* The kernel announces BPF programs, but not modules. */
static void notice_new_modules(struct kernel_symbols *symbols)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (kernel_symbols_hidden(symbols) || now_ns - symbols->modules_checked_ns < NS_PER_S)
		return;
	symbols->modules_checked_ns = now_ns;
	if (kernel_listing_is_stale(symbols->listing, symbols->folder))
		kernel_listing_destroy(TAKE(symbols->listing));
}

static bool locate_added(const struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_function *function)
{
	vec_for_each(added, &symbols->added) {
		if (address - added->address < added->size) {
			*function =
				(struct kernel_function){ added->name, "[bpf]", added->address };
			return true;
		}
	}
	return false;
}

static bool locate_listed(struct kernel_symbols *symbols, uint64_t address,
			  struct kernel_function *function)
{
	if (kernel_listing_locate(listing_of(symbols), address, function) &&
	    strcmp(function->owner, KERNEL_PATH) == 0)
		return true;
	notice_new_modules(symbols);
	return kernel_listing_locate(listing_of(symbols), address, function);
}

static bool locate(struct kernel_symbols *symbols, uint64_t address,
		   struct kernel_function *function)
{
	if (locate_added(symbols, address, function))
		return true;
	if (symbols->inquiry && kernel_inquiry_locate(symbols->inquiry, address, function))
		return true;
	/* Only the listing has the code that ftrace and kprobes generate. */
	return (int64_t)address < 0 && locate_listed(symbols, address, function);
}

void kernel_symbols_locate(struct kernel_symbols *symbols, uint64_t address,
			   struct location *location)
{
	struct kernel_function function;

	*location = (struct location){ .module_path = KERNEL_PATH };
	free(symbols->name);
	if (locate(symbols, address, &function)) {
		location->module_path = function.owner;
		location->offset = address - function.base;
		if (*symbols->build_id && strcmp(function.owner, KERNEL_PATH) == 0)
			location->build_id = symbols->build_id;
		symbols->name = demangle(function.name);
	} else {
		/* The kernel moves by multiples of 2 MiB, so the bits below give nothing away. */
		location->offset = address & ((2 << 20) - 1);
		location->unnamed = true;
		symbols->name = xasprintf("[kernel]+0x%" PRIx64, location->offset);
	}
	location->name = symbols->name;
}

uint64_t kernel_symbols_find(struct kernel_symbols *symbols, const char *name,
			     const char **full_name)
{
	static const char *const usual_suffixes[] = { "", ".isra.0" };

	for (size_t i = 0; symbols->inquiry && i < ARRAY_SIZE(usual_suffixes); i++) {
		free(symbols->name);
		symbols->name = xasprintf("%s%s", name, usual_suffixes[i]);

		uint64_t address = kernel_inquiry_find(symbols->inquiry, symbols->name);

		if (!address)
			continue;
		if (full_name)
			*full_name = symbols->name;
		return address;
	}
	return kernel_listing_find(listing_of(symbols), name, full_name);
}
