#include "runtime/jvm/code_cache.h"

#include <sys/param.h>

enum {
	PART_BYTES_MOST = 4 << 20,
	SCOPE_DEPTH_MOST = 128
};

static bool keep_part(struct hotspot *hotspot, struct memory *memory, uint64_t start, uint64_t end,
		      struct copy *part)
{
	if (end < start || end - start > PART_BYTES_MOST)
		return false;
	*part = (struct copy){ .bytes = hotspot_keep(hotspot, end - start), .size = end - start };
	return read_user(memory, part->bytes, part->size, start);
}

/* Before version 25 they follow the code. */
static bool keep_tables(struct hotspot *hotspot, struct memory *memory, struct code *code,
			struct copy header)
{
#define FIELD(name, size) copy_number(header, hotspot->vm.name, size)
	uint64_t sites, sites_end, scopes, scopes_end, metadata, metadata_end;

	if (hotspot->layout.has_relative_blobs) {
		sites = FIELD(nmethod_immutable, 8) + FIELD(nmethod_sites, 4);
		sites_end = scopes = FIELD(nmethod_immutable, 8) + FIELD(nmethod_scopes, 4);
		scopes_end = FIELD(nmethod_immutable, 8) + FIELD(nmethod_immutable_size, 4);
		metadata = FIELD(blob_mutable, 8) + FIELD(blob_relocation_size, 4);
		metadata_end = FIELD(blob_mutable, 8) + FIELD(blob_mutable_size, 4);
	} else {
		metadata = code->address + FIELD(nmethod_metadata, 4);
		metadata_end = scopes = FIELD(nmethod_scopes, 8);
		scopes_end = sites = code->address + FIELD(nmethod_sites, 4);
		sites_end = code->address + FIELD(nmethod_dependencies, 4);
	}
#undef FIELD
	return keep_part(hotspot, memory, code->address, code->blob.stubs, &code->bytes) &&
	       keep_part(hotspot, memory, sites, sites_end, &code->sites) &&
	       keep_part(hotspot, memory, scopes, scopes_end, &code->scopes) &&
	       keep_part(hotspot, memory, metadata, metadata_end, &code->metadata);
}

const struct code *code_at(struct hotspot *hotspot, struct memory *memory, uint64_t address,
			   struct code *stub)
{
	const struct vm_structs *vm = &hotspot->vm;
	uint32_t generation = hotspot_generation(hotspot, memory);
	uint64_t start = jvm_find_blob(&hotspot->layout, memory, address);
	uint64_t words[JVM_HEADER_BYTES / 8];
	struct copy header = { .bytes = (uint8_t *)words, .size = sizeof(words) };

	/* A freed block keeps its contents. */
	if (!start || !read_number(memory, start - vm->block_size + vm->block_used, 1) ||
	    !read_user(memory, words, sizeof(words), start))
		return NULL;
	*stub = (struct code){ .address = start };
	jvm_parse_blob(&hotspot->layout, start, header.bytes, &stub->blob);
	if (!stub->blob.is_method)
		return stub;

	uint32_t id = stub->blob.compile_id & JVM_COMPILE_ID_MASK;
	struct code *code = map_get_pointer(&hotspot->codes, id);

	stub->method = copy_number(header, vm->nmethod_method, 8);
	if (!stub->method)
		return NULL;
	if (code && code->address == start && code->blob.compile_id == stub->blob.compile_id)
		return code;
	code = hotspot_keep(hotspot, sizeof(*code));
	*code = *stub;
	code->generation = generation;
	if (!keep_tables(hotspot, memory, code, header) || !hotspot_is_unchanged(hotspot, memory))
		return NULL;
	code->methods = hotspot_keep(hotspot, code->metadata.size + sizeof(void *));
	map_put_pointer(&hotspot->codes, id, code);
	return code;
}

const struct code *code_with_id(struct hotspot *hotspot, struct memory *memory, uint64_t address,
				uint32_t id)
{
	const struct code *code = map_get_pointer(&hotspot->codes, id);
	struct code stub;

	if (code && address - code->address < code->bytes.size)
		return code;
	code = code_at(hotspot, memory, address, &stub);
	return code && code->blob.is_method && (code->blob.compile_id & JVM_COMPILE_ID_MASK) == id
		       ? code
		       : NULL;
}

const char *code_stub_name(const struct hotspot *hotspot, struct memory *memory,
			   const struct code *stub, char *name, size_t size)
{
	return read_text(memory, read_u64(memory, stub->address + hotspot->vm.blob_name), name,
			 size);
}

/* Sites are in order, between two that lie outside the code and have no scope. */
struct site {
	uint64_t pc;
	uint32_t scope;
};

static struct site site_at(const struct hotspot *hotspot, const struct code *code, size_t index)
{
	const struct vm_structs *vm = &hotspot->vm;
	uint64_t row = index * vm->site_size;

	return (struct site){ .pc = code->blob.code +
				    (int32_t)copy_number(code->sites, row + vm->site_pc, 4),
			      .scope = copy_number(code->sites, row + vm->site_scope, 4) };
}

static size_t first_site_from(const struct hotspot *hotspot, const struct code *code, uint64_t pc)
{
	size_t low = 0, high = code->sites.size / MAX(hotspot->vm.site_size, 1);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (site_at(hotspot, code, middle).pc < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool code_has_site(const struct hotspot *hotspot, const struct code *code, uint64_t pc)
{
	struct site site = site_at(hotspot, code, first_site_from(hotspot, code, pc));

	return site.pc == pc && site.scope;
}

/* Innermost first. */
struct chain {
	struct link {
		uint32_t method, bytecode; /* an index in the metadata, from 1; an index plus 1 */
	} links[SCOPE_DEPTH_MOST];
	size_t count;
};

static void read_chain(const struct hotspot *hotspot, const struct code *code, uint32_t scope,
		       struct chain *chain)
{
	struct stream stream = hotspot_stream(hotspot, code->scopes);

	for (chain->count = 0; scope && chain->count < SCOPE_DEPTH_MOST; chain->count++) {
		stream.at = scope;
		scope = stream_number(&stream);
		chain->links[chain->count].method = stream_number(&stream);
		chain->links[chain->count].bytecode = stream_number(&stream);
	}
}

/* Whether the site is the poll at the end of a loop around the instruction: a `test`, soon followed
 * by a jump back. */
static bool closes_loop_around(const struct code *code, struct site site, uint64_t pc)
{
	enum {
		REACH = 64
	};
	uint64_t poll = site.pc - code->address, inside = pc - code->address;

	if (copy_number(code->bytes, poll, 1) != 0x85 &&
	    copy_number(code->bytes, poll, 2) != 0x8541)
		return false;
	for (uint64_t at = poll + 2; at < poll + REACH; at++) {
		uint64_t bytes = copy_number(code->bytes, at, 8), target = UINT64_MAX;

		if ((bytes & 0xf0) == 0x70 || (bytes & 0xff) == 0xeb)
			target = at + 2 + (int8_t)(bytes >> 8);
		else if ((bytes & 0xf0ff) == 0x800f)
			target = at + 6 + (int32_t)(bytes >> 16);
		else if ((bytes & 0xff) == 0xe9)
			target = at + 5 + (int32_t)(bytes >> 8);
		if (target <= inside)
			return true;
	}
	return false;
}

/* By default the compiler notes only calls and polls. The next one may belong to an inlined method
 * that has not begun yet, so only those of its methods count that the one before shares. Returns
 * how many do not. */
static size_t count_doubtful(const struct hotspot *hotspot, const struct code *code, size_t index,
			     uint64_t pc, const struct chain *next)
{
	struct chain previous;
	size_t shared = 1;

	if (!next->count || closes_loop_around(code, site_at(hotspot, code, index), pc))
		return 0;
	read_chain(hotspot, code, site_at(hotspot, code, index - 1).scope, &previous);
	for (; shared < MIN(next->count, previous.count); shared++) {
		const struct link *a = &next->links[next->count - shared];
		const struct link *b = &previous.links[previous.count - shared];

		if (a->bytecode != b->bytecode || a[-1].method != b[-1].method)
			break;
	}
	return next->count - shared;
}

static const struct method *method_of(struct hotspot *hotspot, struct memory *memory,
				      const struct code *code, uint32_t index, uint32_t generation)
{
	if (index > code->metadata.size / 8)
		return NULL;

	uint64_t address =
		index ? copy_number(code->metadata, 8 * (index - 1ULL), 8) : code->method;

	if (!code->methods[index])
		code->methods[index] = method_in_generation(hotspot, memory, address, generation);
	return code->methods[index];
}

size_t code_scopes(struct hotspot *hotspot, struct memory *memory, const struct code *code,
		   uint64_t pc, bool is_return, uint32_t generation, struct scope *scopes,
		   size_t capacity)
{
	/* A call's site is its return address, which belongs to what comes after it. */
	size_t index = first_site_from(hotspot, code, pc + !is_return), first = 0, count = 0;
	struct site site = site_at(hotspot, code, index);
	struct chain chain;

	read_chain(hotspot, code, site.scope, &chain);
	if (site.pc != pc)
		first = count_doubtful(hotspot, code, index, pc, &chain);
	if (!chain.count)
		chain.links[chain.count++] = (struct link){ 0 };
	for (size_t i = MAX(first, chain.count - MIN(chain.count, capacity)); i < chain.count;
	     i++) {
		struct link link = chain.links[i];
		const struct method *method =
			method_of(hotspot, memory, code, link.method, generation);

		if (!method)
			return 0;
		scopes[count++] =
			(struct scope){ .method = method,
					.line = link.method ? method_line(hotspot, method,
									  MAX(link.bytecode, 1) - 1)
							    : 0 };
	}
	return count;
}
