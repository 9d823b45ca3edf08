/* Damages a real program, then asks of it all that the recorder would. The input is a list of
 * edits, each aimed at a section or at the headers. FUZZ_ELF names another program to damage. */
#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/exceptions.h"
#include "stacks/elf/symbol_table.h"
#include "stacks/symbols/module_names.h"
#include "stacks/unwind/module_steps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
	EDIT_SIZE = 6, /* part, three bytes of offset, value, length */
	PROBE_COUNT = 24
};

static struct elf_file *original;
static VEC(struct bytes) parts;

static void load_original(void)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *usual =
		xasprintf("%.*s../workloads/known", (int)(basename(self) - self), self);
	const char *chosen = getenv("FUZZ_ELF");
	AUTO_CLOSE int fd = open(chosen ? chosen : usual, O_RDONLY);
	GElf_Shdr header;

	original = elf_file_open(fd);
	assert(original);
	vec_push(&parts, bytes_slice(original->image, 0, sizeof(Elf64_Ehdr)));
	vec_push(&parts, bytes_slice(original->image, original->header.e_phoff, 1024));
	vec_push(&parts, bytes_from(original->image, original->header.e_shoff));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(original->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    header.sh_size)
			vec_push(&parts,
				 bytes_slice(original->image, header.sh_offset, header.sh_size));
}

static struct elf_file *open_damaged(const uint8_t *edits, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("elf", 0);

	if (write(fd, original->image.data, original->image.size) < 0)
		abort();
	for (; size >= EDIT_SIZE; edits += EDIT_SIZE, size -= EDIT_SIZE) {
		struct bytes part = parts.items[edits[0] % parts.count];
		size_t offset = (edits[1] | edits[2] << 8 | edits[3] << 16) % part.size;
		off_t at = part.data + offset - original->image.data;
		uint8_t values[8];

		memset(values, edits[4], sizeof(values));
		if (edits[5] == 0x42 ? ftruncate(fd, at)
				     : pwrite(fd, values, 1 << edits[5] % 4, at) < 0)
			abort();
	}
	return elf_file_open(fd);
}

static void probe(struct module_file *module, uint64_t address, uint64_t file_offset)
{
	struct name_pool pool = { 0 };
	struct location locations[4];
	struct step step;
	size_t count = module_locate(module, file_offset, &pool, locations, 4);

	assert(count >= 1 && count <= 4 && *locations[count - 1].name &&
	       !locations[count - 1].inlined);
	name_pool_deinit(&pool);
	module_step(module, address, address & 1, &step);
	step_simplify(&step);
}

static struct elf_file *open_nothing(enum debug_place place, const char *name)
{
	(void)place, (void)name;
	return NULL;
}

static void ignore_note(const char *text)
{
	(void)text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct debug_search search = { open_nothing, ignore_note, 64 << 20 };

	if (!original)
		load_original();

	struct elf_file *file = open_damaged(data, size);

	if (!file)
		return 0;

	struct module_file *module = module_create("/nonexistent/program", file, &search);

	vec_for_each(segment, &original->segments) {
		for (size_t i = 0; (segment->p_flags & PF_X) && i < PROBE_COUNT; i++) {
			uint64_t offset = segment->p_filesz * i / PROBE_COUNT + size % 64;

			probe(module, segment->p_vaddr + offset, segment->p_offset + offset);
		}
	}
	module_variables(module);
	module_uses_exceptions(module);
	free(exception_path(module, original->header.e_entry, false));
	module_destroy(module);
	return 0;
}
