#include "stacks/elf/symbol_table.h"

#include <sys/param.h>

enum {
	TABLE_SIZE_LIMIT = 256 << 20,
	SOURCE_LIMIT = 4,
	NEIGHBOUR_LIMIT = 256, /* aliases and nested symbols to look through */
	VERSION_HIDDEN = 0x8000
};

struct entry {
	uint64_t address;
	uint32_t size;
	uint32_t name;  /* an offset in its source's strings */
	uint32_t reach; /* how far past its address it or any entry before it extends */
	uint8_t source;
	bool exported : 1, outdated : 1, indirect : 1;
	bool label : 1; /* it has no size of its own, and reaches to whatever comes next */
};

struct source {
	const struct elf_file *file;
	struct bytes strings;
};

struct symbol_table {
	const struct elf_file *file;
	enum symbol_kind kind;
	bool is_vdso;
	struct source sources[SOURCE_LIMIT];
	size_t source_count;
	VEC(struct entry) entries;
};

static bool is_wanted(const struct symbol_table *table, const GElf_Sym *symbol,
		      struct bytes strings)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !symbol->st_name ||
	    symbol->st_name >= strings.size)
		return false;
	/* Its weak aliases would make "clock_gettime" seem to call itself. */
	if (table->is_vdso && GELF_ST_BIND(symbol->st_info) == STB_WEAK)
		return false;
	if (table->kind == SYMBOL_VARIABLE)
		return type == STT_OBJECT && symbol->st_size;
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC;
	/* Assembly often leaves the type out. "$x" and ".L1" only mark places. */
	return !strchr("$.", strings.data[symbol->st_name]) &&
	       ELF64_ST_VISIBILITY(symbol->st_other) != STV_HIDDEN;
}

/* The room from a symbol to the end of its section, if that holds code. */
static uint64_t room_in_code(const struct elf_file *file, const GElf_Sym *symbol)
{
	GElf_Shdr section;

	if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section.sh_addr >= section.sh_size)
		return 0;
	return section.sh_addr + section.sh_size - symbol->st_value;
}

static void add_section(struct symbol_table *table, const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, name, &header);
	/* libelf copies a table that is misaligned, however large it claims to be. */
	bool usable = section && header.sh_size <= TABLE_SIZE_LIMIT;
	Elf_Data *data = usable ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;

	if (!data)
		return;

	bool dynamic = header.sh_type == SHT_DYNSYM;
	struct bytes versions = elf_file_section_bytes(file, ".gnu.version");
	struct bytes strings = elf_file_linked_bytes(file, &header);

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		if (!is_wanted(table, &symbol, strings))
			continue;

		uint64_t size = symbol.st_size ? symbol.st_size : room_in_code(file, &symbol);

		/* Between exported symbols lie functions that have none. */
		if (dynamic && !symbol.st_size)
			size = MIN(size, 1);
		if (!size)
			continue;
		*vec_add(&table->entries) = (struct entry){
			.address = symbol.st_value,
			.size = MIN(size, UINT32_MAX),
			.name = symbol.st_name,
			.source = table->source_count,
			.exported = dynamic,
			.outdated =
				dynamic && (bytes_number(versions, 2UL * i, 2) & VERSION_HIDDEN),
			.indirect = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
			.label = !symbol.st_size,
		};
	}
	table->sources[table->source_count++] = (struct source){ file, strings };
}

/* A radix sort, a byte at a time: with qsort, sorting is most of a large table's first use. */
static void sort_entries(struct symbol_table *table)
{
	size_t count = table->entries.count;
	struct entry *from = table->entries.items, *to = xreallocarray(NULL, count, sizeof(*to));
	uint64_t differing_bits = 0;

	for (size_t i = 0; i < count; i++)
		differing_bits |= from[i].address ^ from[0].address;
	for (int shift = 0; shift < 64 && differing_bits >> shift; shift += 8) {
		size_t starts[256 + 1] = { 0 };
		struct entry *sorted = to;

		for (size_t i = 0; i < count; i++)
			starts[(from[i].address >> shift & 255) + 1]++;
		for (size_t digit = 1; digit < 256; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			sorted[starts[from[i].address >> shift & 255]++] = from[i];
		to = from;
		from = sorted;
	}
	free(to);
	table->entries.items = from;
	table->entries.capacity = count;
}

static void bound_labels(struct symbol_table *table)
{
	uint64_t next = UINT64_MAX;

	for (size_t i = table->entries.count; i-- > 0;) {
		struct entry *entry = &table->entries.items[i];

		if (i + 1 < table->entries.count && entry[1].address > entry->address)
			next = entry[1].address;
		if (!entry->label)
			continue;

		uint64_t end = MIN(next, elf_file_next_function(table->file, entry->address));

		entry->size = MIN(entry->size, end - entry->address);
	}
}

static void measure_reaches(struct symbol_table *table)
{
	uint64_t end = 0;

	vec_for_each(entry, &table->entries) {
		end = MAX(end, entry->address + entry->size);
		entry->reach = end - entry->address;
	}
}

/* The x86 vDSO exports mere jumps to functions that have no symbol. */
static void follow_vdso_jumps(struct symbol_table *table)
{
	const struct elf_file *file = table->file;

	if (file->header.e_machine != EM_X86_64 || !table->is_vdso)
		return;
	for (size_t i = 0, count = table->entries.count; i < count; i++) {
		struct entry entry = table->entries.items[i];
		struct bytes code = elf_file_bytes_at(file, entry.address);

		if ((entry.size != 5 && entry.size != 9) ||
		    !BYTES_MATCH(code, entry.size - 5, "\xe9"))
			continue;
		entry.address +=
			entry.size + (int64_t)(int32_t)bytes_number(code, entry.size - 4, 4);
		entry.size = UINT32_MAX;
		entry.label = true;
		vec_push(&table->entries, entry);
	}
}

struct symbol_table *symbol_table_create(const struct elf_file *file,
					 const struct elf_file *debug_file, enum symbol_kind kind)
{
	struct symbol_table *table = xcalloc(1, sizeof(*table));

	table->file = file;
	table->kind = kind;
	table->is_vdso =
		BYTES_MATCH(elf_file_dynamic_string(file, DT_SONAME, 0), 0, "linux-vdso.so");
	add_section(table, file, ".dynsym");
	add_section(table, file, ".symtab");
	if (elf_file_intact(debug_file))
		add_section(table, debug_file, ".symtab");
	follow_vdso_jumps(table);
	sort_entries(table);
	bound_labels(table);
	measure_reaches(table);
	return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
	if (table)
		vec_deinit(&table->entries);
	free(table);
}

size_t symbol_table_count(const struct symbol_table *table)
{
	return table->entries.count;
}

static struct symbol symbol_of(const struct symbol_table *table, const struct entry *entry)
{
	struct symbol symbol = {
		.address = entry->address,
		.size = entry->size,
		.name = bytes_string(table->sources[entry->source].strings, entry->name),
		.indirect = entry->indirect,
	};
	const char *version = strchr(symbol.name, '@');

	symbol.outdated = entry->outdated || (version && version[1] != '@');
	return symbol;
}

struct symbol symbol_table_get(const struct symbol_table *table, size_t index)
{
	return symbol_of(table, &table->entries.items[index]);
}

bool symbol_table_find_name(const struct symbol_table *table, const char *name,
			    struct symbol *symbol)
{
	size_t length = strlen(name);

	vec_for_each(entry, &table->entries) {
		struct bytes text = bytes_from(table->sources[entry->source].strings, entry->name);

		if (!bytes_match(text, 0, name, length + 1) &&
		    !(bytes_match(text, 0, name, length) && BYTES_MATCH(text, length, "@@")))
			continue;
		if (entry->outdated)
			continue;
		*symbol = symbol_of(table, entry);
		return true;
	}
	return false;
}

/* Lower is better, in this order: a true size, the nearest start, then the name that a programmer
 * would have written. */
static unsigned __int128 rank_of(const struct entry *entry, const struct symbol *symbol,
				 uint64_t address)
{
	unsigned __int128 rank = entry->label;

	rank = rank << 32 | (address - entry->address);
	rank = rank << 16 | strspn(symbol->name, "_");
	rank = rank << 1 | !entry->exported;
	rank = rank << 1 | symbol->outdated;
	return rank << 16 | strcspn(symbol->name, "@");
}

static size_t count_up_to(const struct symbol_table *table, uint64_t address)
{
	return FIRST_WHERE(entry, &table->entries, entry->address > address);
}

bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *symbol)
{
	size_t end = count_up_to(table, address);
	unsigned __int128 best_rank = 0;

	symbol->name = NULL;
	for (size_t back = 1; back <= end && back <= NEIGHBOUR_LIMIT; back++) {
		const struct entry *entry = &table->entries.items[end - back];

		if (address - entry->address >= entry->reach)
			break;
		if (address - entry->address >= entry->size ||
		    !elf_file_intact(table->sources[entry->source].file))
			continue;

		struct symbol candidate = symbol_of(table, entry);
		unsigned __int128 rank = rank_of(entry, &candidate, address);

		if (*candidate.name &&
		    (!symbol->name || rank < best_rank ||
		     (rank == best_rank && strcmp(candidate.name, symbol->name) < 0))) {
			free(symbol->name);
			*symbol = candidate;
			best_rank = rank;
		} else {
			free(candidate.name);
		}
	}
	return symbol->name != NULL;
}
