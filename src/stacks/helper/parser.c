#include "stacks/helper/parser.h"

#include <sys/auxv.h>

#include "stacks/elf/go_table.h"

static struct map modules; /* by serial */

static int ask(uint8_t kind, const char *text)
{
	AUTO_MESSAGE(question);

	MESSAGE_ADD(&question, kind);
	message_add_string(&question, text);
	return helper_ask(message_bytes(&question));
}

static struct elf_file *open_wrapped(int wrapped_fd, uint64_t start)
{
	AUTO_CLOSE int fd = helper_unwrap_file(wrapped_fd);

	return start ? elf_file_open_member(fd, start) : elf_file_open(fd);
}

static struct elf_file *open_debug_file(enum debug_place place, const char *name)
{
	AUTO_CLOSE int wrapped_fd = ask(place, name);

	return open_wrapped(wrapped_fd, 0);
}

static void give_note(const char *text)
{
	ask(PARSER_NOTE, text);
}

static struct debug_search search = { .open = open_debug_file, .note = give_note };

/* All 64-bit processes have the same one as we do. */
static struct elf_file *open_vdso(void)
{
	const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!own)
		return NULL;

	size_t size = own->e_shoff + (size_t)own->e_shnum * own->e_shentsize;

	return elf_file_adopt(memcpy(xcalloc(1, size), own, size), size);
}

static struct elf_file *search_file(const char *path, const char *build_id)
{
	if (!*build_id)
		return strcmp(path, VDSO_PATH) == 0 ? open_vdso() : NULL;
	/* With the binary itself, the module goes on to look for its debug file. */
	return debug_file_at(&search, DEBUG_IN_ROOT, path, build_id)
		       ?: debug_file_by_build_id(&search, build_id)
		       ?: debug_file_at(&search, DEBUG_DOWNLOAD, build_id, build_id);
}

void parser_load(struct bytes request, int fd, struct message *reply)
{
	struct load_request load = { 0 };

	BYTES_TAKE(&request, load);
	search.inflated_size_limit = load.inflated_size_limit;

	const char *path = bytes_take_string(&request), *build_id = bytes_take_string(&request);
	struct elf_file *file =
		fd >= 0 ? open_wrapped(fd, load.file_start) : search_file(path, build_id);

	if (!file)
		return;

	struct module_file *module = module_create(path, file, &search);
	struct load_reply facts = { .header = file->header, .is_go = elf_file_is_go(file) };

	module->skips_debug_info = load.skips_debug_info;
	module_destroy(map_get_pointer(&modules, load.serial));
	map_put_pointer(&modules, load.serial, module);
	MESSAGE_ADD(reply, facts);
	message_add_string(reply, file->build_id);
	message_add(reply, file->segments.items, file->segments.count * sizeof(GElf_Phdr));
}

struct module_file *parser_module(uint64_t serial)
{
	struct module_file *module = map_get_pointer(&modules, serial);

	return module && module_readable(module) ? module : NULL;
}

void parser_run(struct bytes request, int fd, struct message *reply)
{
	struct module_file *module = parser_module(bytes_number(request, 0, 8));
	module_job *job = helper_function(bytes_number(request, 8, 8));

	(void)fd;
	if (module)
		job(module, bytes_from(request, 16), reply);
}

void parser_tidy(struct bytes request, int fd, struct message *reply)
{
	(void)fd;
	(void)reply;
	for (uint64_t serial; BYTES_TAKE(&request, serial);) {
		module_destroy(map_get_pointer(&modules, serial));
		map_remove(&modules, serial);
	}
	map_for_each(entry, &modules)
		module_release_pages(entry->pointer);
}
