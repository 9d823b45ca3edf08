#include "probe/exceptions.h"

#include <fnmatch.h>

#include "stacks/elf/plt.h"
#include "stacks/elf/symbol_table.h"
#include "stacks/symbols/demangle.h"

enum {
	FUNCTION_LIMIT = 2000,
	NEEDED_LIMIT = 1024
};

struct search {
	const struct elf_file *file;
	const struct symbol_table *symbols;
	VEC(uint64_t) functions; /* reached so far */
	struct map reached;
	bool cancels; /* threads, which unwinds their stacks from any call that waits */
	char *reason;
};

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || (name[1] == 'R' && name[2] == 'N'));
}

bool module_uses_exceptions(struct module_file *module)
{
	const struct symbol_table *symbols = module_functions(module);

	for (size_t i = 0; i < NEEDED_LIMIT; i++) {
		struct bytes needed = elf_file_dynamic_string(module->file, DT_NEEDED, i);

		if (!needed.size)
			break;
		if (BYTES_MATCH(needed, 0, "libstdc++") || BYTES_MATCH(needed, 0, "libc++"))
			return true;
	}
	for (size_t i = 0; i < symbol_table_count(symbols); i++) {
		AUTO_FREE char *name = symbol_table_get(symbols, i).name;

		if (is_mangled(name))
			return true;
	}
	return false;
}

bool module_refers_to(struct module_file *module, const char *function)
{
	const struct symbol_table *symbols = module_functions(module);
	struct bytes names = elf_file_section_bytes(module->file, ".dynstr");

	if (names.size)
		return memmem(names.data, names.size, function, strlen(function) + 1);
	for (size_t i = 0; i < symbol_table_count(symbols); i++) {
		AUTO_FREE char *name = symbol_table_get(symbols, i).name;

		if (!strcmp(name, function))
			return true;
	}
	return false;
}

bool module_is_library(const struct module_file *module)
{
	return module->file->header.e_type == ET_DYN && !elf_file_segment(module->file, PT_INTERP);
}

bool module_is_c_library(const struct module_file *module)
{
	struct bytes name = elf_file_dynamic_string(module->file, DT_SONAME, 0);

	return BYTES_MATCH(name, 0, "libc.so") || BYTES_MATCH(name, 0, "libpthread.so");
}

bool module_is_language_runtime(const struct module_file *module)
{
	struct bytes name = elf_file_dynamic_string(module->file, DT_SONAME, 0);

	return module_is_c_library(module) || BYTES_MATCH(name, 0, "libstdc++.so") ||
	       BYTES_MATCH(name, 0, "libgcc_s.so");
}

bool c_function_may_throw(const char *name)
{
	static const char *const patterns[] = {
		"qsort*",        "bsearch",     "lfind",           "lsearch",      "tsearch",
		"tfind",         "twalk*",      "*ftw*",           "scandir*",     "glob*",
		"pthread_once",  "call_once",   "dl_iterate_phdr", "pthread_exit", "_Unwind_*",
		"__cxa_*throw*", "__cxa_bad_*", "rust_panic*",     "*swapcontext", "*setcontext",
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

static void give_reason(struct search *search, const char *what, const char *symbol)
{
	AUTO_FREE char *name = demangle(symbol);

	if (!search->reason)
		search->reason = xasprintf("%s %s", what, name);
}

/* Whether a function of the C library is meant shows in the version that the module asks for. */
static bool is_from_c_library(const struct elf_file *file, size_t symbol_index)
{
	uint64_t version =
		bytes_number(elf_file_section_bytes(file, ".gnu.version"), 2 * symbol_index, 2);
	GElf_Shdr header;

	if (!elf_file_section(file, ".gnu.version_r", &header))
		return false;

	struct bytes strings = elf_file_linked_bytes(file, &header);
	struct bytes needs = bytes_slice(file->image, header.sh_offset, header.sh_size);

	/* Both kinds of entry take 16 bytes; a version's has its number at 6 and its name at 8. */
	for (size_t at = 0; bytes_number(needs, at, 8); at += sizeof(Elf64_Vernaux))
		if (bytes_number(needs, at + 6, 2) == version &&
		    BYTES_MATCH(strings, bytes_number(needs, at + 8, 4), "GLIBC_"))
			return true;
	return false;
}

static void reach(struct search *search, uint64_t address)
{
	if (map_get(&search->reached, address))
		return;
	map_put(&search->reached, address, true);
	vec_push(&search->functions, address);
}

/* False if there is no code there, so that the bytes taken for a branch were none. */
static bool follow(struct search *search, uint64_t target)
{
	const GElf_Phdr *segment = elf_file_segment_at(search->file, target);
	struct plt_target import;
	struct symbol symbol;

	if (!segment || !(segment->p_flags & PF_X))
		return false;
	if (plt_target(search->file, target, &import)) {
		if (import.symbol && (search->cancels || c_function_may_throw(import.symbol) ||
				      !is_from_c_library(search->file, import.symbol_index)))
			give_reason(search, "it can reach", import.symbol);
		free(import.symbol);
	} else if (symbol_table_find(search->symbols, target, &symbol)) {
		reach(search, symbol.address);
		free(symbol.name);
	} else {
		give_reason(search, "it can reach", "code without a symbol");
	}
	return true;
}

/* Without decoding, every byte may start an instruction: that finds too much, never too little.
 * Short jumps that leave a function are left out, but for one at its very end. */
static bool scan_x86_64(struct search *search, uint64_t address, struct bytes code)
{
	bool indirect = false;

	for (size_t at = 0; at < code.size; at++) {
		uint8_t first = code.data[at], second = bytes_number(code, at + 1, 1);
		size_t length = first == 0x0f && (second & 0xf0) == 0x80 ? 6 : 5;

		if (first == 0xe8 || first == 0xe9 || length == 6) {
			int32_t distance = (int32_t)bytes_number(code, at + length - 4, 4);

			if (at + length <= code.size &&
			    follow(search, address + at + length + distance))
				at += length - 1;
		} else if (first == 0xeb && at + 2 == code.size) {
			follow(search, address + code.size + (int8_t)second);
		} else if (first == 0xff && at + 1 < code.size) {
			indirect |= (second & 0x38) == 0x10 || (second & 0x38) == 0x20;
		}
	}
	return indirect;
}

static bool scan_arm64(struct search *search, uint64_t address, struct bytes code)
{
	bool indirect = false;

	for (size_t at = 0; at + 4 <= code.size; at += 4) {
		uint32_t word = bytes_number(code, at, 4);

		if ((word & 0x7c000000) == 0x14000000) /* b, bl */
			follow(search, address + at + (int32_t)(word << 6) / 16);
		else if ((word & 0xfedf0000) == 0xd61f0000) /* br, blr and their signed forms */
			indirect = true;
	}
	return indirect;
}

static void scan_function(struct search *search, uint64_t address)
{
	struct symbol symbol;

	if (!symbol_table_find(search->symbols, address, &symbol))
		return;

	AUTO_FREE char *name = symbol.name;
	struct bytes code =
		bytes_slice(elf_file_bytes_at(search->file, symbol.address), 0, symbol.size);

	if (c_function_may_throw(name))
		give_reason(search, "it can reach", name);
	else if (search->file->header.e_machine == EM_X86_64
			 ? scan_x86_64(search, symbol.address, code)
			 : scan_arm64(search, symbol.address, code))
		give_reason(search, "there may be a call through a pointer in", name);
}

char *exception_path(struct module_file *module, uint64_t address, bool cancels)
{
	struct search search = { .file = module->file,
				 .symbols = module_functions(module),
				 .cancels = cancels };

	if (!follow(&search, address))
		give_reason(&search, "it can reach", "code outside the file");
	for (size_t i = 0; i < search.functions.count && !search.reason; i++) {
		if (i == FUNCTION_LIMIT)
			give_reason(&search, "it can reach", "thousands of functions");
		scan_function(&search, search.functions.items[i]);
	}
	vec_deinit(&search.functions);
	map_deinit(&search.reached);
	return search.reason;
}
