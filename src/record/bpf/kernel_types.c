#include "record/bpf/kernel_types.h"

#include <errno.h>
#include <unistd.h>

#include "base/map.h"
#include "base/vec.h"

struct excerpt {
	const struct btf *kernel;
	VEC(uint32_t) kernel_ids; /* a type's new id is its place here, plus 1 */
	struct map new_ids;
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
	const struct btf *kernel = excerpt->kernel;
	struct map names = { 0 };

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
		const struct btf_type *type = btf__type_by_id(ours, id);
		const char *name = btf__name_by_offset(ours, type->name_off);
		/* A suffix after "___" marks another layout of the same structure. */
		const char *end = strstr(name, "___") ?: name + strlen(name);

		if (btf_is_struct(type) && *name)
			map_put(&names, hash_bytes(0, name, end - name), 1);
	}
	for (uint32_t id = 1; id < btf__type_cnt(kernel); id++) {
		const struct btf_type *type = btf__type_by_id(kernel, id);
		const char *name = btf__name_by_offset(kernel, type->name_off);

		if (btf_is_struct(type) && map_get(&names, hash_bytes(0, name, strlen(name))))
			include(excerpt, id);
	}
	map_deinit(&names);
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

static bool write_excerpt(struct excerpt *excerpt, struct btf *copy, int fd)
{
	for (size_t i = 0; i < excerpt->kernel_ids.count; i++) {
		int id = btf__add_type(
			copy, excerpt->kernel,
			btf__type_by_id(excerpt->kernel, excerpt->kernel_ids.items[i]));

		if (id < 0)
			return false;
		renumber(excerpt, (struct btf_type *)btf__type_by_id(copy, id));
	}

	uint32_t size;
	const void *bytes = btf__raw_data(copy, &size);

	return bytes && write(fd, bytes, size) == (ssize_t)size;
}

struct error *kernel_types_write(const struct btf *kernel, const struct btf *ours, int fd)
{
	struct excerpt excerpt = { .kernel = kernel };
	struct btf *copy = btf__new_empty();
	struct error *error = NULL;

	include_named(&excerpt, ours);
	if (!copy || !write_excerpt(&excerpt, copy, fd))
		error = error_os(errno, "cannot take the kernel's types from its BTF");
	vec_deinit(&excerpt.kernel_ids);
	map_deinit(&excerpt.new_ids);
	btf__free(copy);
	return error;
}
