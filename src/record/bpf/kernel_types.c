#include "record/bpf/kernel_types.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/map.h"
#include "base/vec.h"

struct excerpt {
	const struct kernel_btf *kernel;
	VEC(uint32_t) kernel_ids; /* a type's new id is its place here, plus 1 */
	struct map new_ids;
	VEC(uint32_t) types;
	VEC(char) strings;
};

static uint32_t include(struct excerpt *excerpt, uint32_t kernel_id)
{
	if (kernel_id && !map_get(&excerpt->new_ids, kernel_id)) {
		vec_push(&excerpt->kernel_ids, kernel_id);
		map_put(&excerpt->new_ids, kernel_id, excerpt->kernel_ids.count);
	}
	return map_get(&excerpt->new_ids, kernel_id);
}

static void include_named(struct excerpt *excerpt, const struct btf *ours)
{
	const struct kernel_btf *kernel = excerpt->kernel;
	struct map names = { 0 };

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);
		const char *name = btf__name_by_offset(ours, type->name_off);
		/* A suffix after "___" marks another layout of the same structure. */
		const char *end = strstr(name, "___") ?: name + strlen(name);

		if (btf_is_struct(type) && *name)
			map_put(&names, hash_bytes(0, name, end - name), 1);
	}
	for (uint32_t id = 0; (id = kernel_btf_next(kernel, BTF_KIND_STRUCT, id));) {
		const char *name = kernel_btf_string(kernel, kernel_btf_type(kernel, id)->name_off);

		if (map_get(&names, hash_bytes(0, name, strlen(name))))
			include(excerpt, id);
	}
	map_deinit(&names);
}

static void copy_name(struct excerpt *excerpt, uint32_t *offset)
{
	const char *name = kernel_btf_string(excerpt->kernel, *offset);
	size_t size = strlen(name) + 1;

	*offset = *name ? excerpt->strings.count : 0;
	vec_reserve(&excerpt->strings, excerpt->strings.count + size);
	memcpy(excerpt->strings.items + excerpt->strings.count, name, size);
	excerpt->strings.count += *name ? size : 0;
}

static void copy_names(struct excerpt *excerpt, struct btf_type *type)
{
	copy_name(excerpt, &type->name_off);
	for (int i = 0; i < btf_vlen(type); i++) {
		if (btf_is_composite(type))
			copy_name(excerpt, &btf_members(type)[i].name_off);
		else if (btf_is_enum(type))
			copy_name(excerpt, &btf_enum(type)[i].name_off);
		else if (btf_is_enum64(type))
			copy_name(excerpt, &btf_enum64(type)[i].name_off);
	}
}

/* Relocations never look through a pointer, so each becomes a pointer to void. */
static void renumber(struct excerpt *excerpt, struct btf_type *type)
{
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_members(type)[i].type = include(excerpt, btf_members(type)[i].type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = include(excerpt, btf_array(type)->type);
		btf_array(type)->index_type = include(excerpt, btf_array(type)->index_type);
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = include(excerpt, type->type);
	}
}

static void copy_type(struct excerpt *excerpt, uint32_t kernel_id)
{
	const struct btf_type *original = kernel_btf_type(excerpt->kernel, kernel_id);
	size_t size = kernel_btf_type_bytes(original), start = excerpt->types.count;

	vec_reserve(&excerpt->types, start + size / sizeof(uint32_t));
	excerpt->types.count += size / sizeof(uint32_t);

	struct btf_type *copy = memcpy(excerpt->types.items + start, original, size);

	copy_names(excerpt, copy);
	renumber(excerpt, copy);
}

static bool write_excerpt(const struct excerpt *excerpt, int fd)
{
	uint32_t types_size = excerpt->types.count * sizeof(uint32_t);
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = types_size,
				     .str_off = types_size,
				     .str_len = excerpt->strings.count };
	struct iovec parts[] = { { .iov_base = &header, .iov_len = sizeof(header) },
				 { .iov_base = excerpt->types.items, .iov_len = types_size },
				 { .iov_base = excerpt->strings.items,
				   .iov_len = header.str_len } };

	return writev(fd, parts, ARRAY_SIZE(parts)) ==
	       (ssize_t)(sizeof(header) + types_size + header.str_len);
}

struct error *kernel_types_write(const struct kernel_btf *kernel, const struct btf *ours, int fd)
{
	struct excerpt excerpt = { .kernel = kernel };
	struct error *error = NULL;

	vec_push(&excerpt.strings, '\0');
	include_named(&excerpt, ours);
	for (size_t i = 0; i < excerpt.kernel_ids.count; i++)
		copy_type(&excerpt, excerpt.kernel_ids.items[i]);
	if (!write_excerpt(&excerpt, fd))
		error = error_os(errno, "cannot take the kernel's types from its BTF");
	vec_deinit(&excerpt.kernel_ids);
	map_deinit(&excerpt.new_ids);
	vec_deinit(&excerpt.types);
	vec_deinit(&excerpt.strings);
	return error;
}
