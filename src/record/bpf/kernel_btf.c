#include "record/bpf/kernel_btf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/vec.h"
#include "stacks/elf/bytes.h"

struct kernel_btf {
	struct bytes file, types, strings;
	/* By id. */
	uint32_t *offsets;
	uint8_t *kinds;
	uint32_t count;
};

size_t kernel_btf_type_bytes(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, each;
	} extras[] = {
		[BTF_KIND_INT] = { .fixed = sizeof(uint32_t) },
		[BTF_KIND_ARRAY] = { .fixed = sizeof(struct btf_array) },
		[BTF_KIND_STRUCT] = { .each = sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { .each = sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { .each = sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { .each = sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { .fixed = sizeof(struct btf_var) },
		[BTF_KIND_DATASEC] = { .each = sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { .fixed = sizeof(struct btf_decl_tag) },
		[BTF_KIND_ENUM64] = { .each = sizeof(struct btf_enum64) },
	};
	size_t kind = btf_kind(type);

	if (kind >= ARRAY_SIZE(extras))
		return 0;
	return sizeof(*type) + extras[kind].fixed + (size_t)extras[kind].each * btf_vlen(type);
}

/* sysfs yields a page for each read, but from Linux 6.16 the file can be mapped. */
static struct bytes map_or_read(int fd, size_t size)
{
	uint8_t *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data != MAP_FAILED)
		return (struct bytes){ .data = data, .size = size };
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0);
	if (data == MAP_FAILED)
		return (struct bytes){ 0 };
	for (size_t done = 0; done < size;) {
		ssize_t count = read(fd, data + done, size - done);

		if (count <= 0) {
			munmap(data, size);
			return (struct bytes){ 0 };
		}
		done += count;
	}
	return (struct bytes){ .data = data, .size = size };
}

static bool find_sections(struct kernel_btf *btf)
{
	const struct btf_header *header = (const void *)btf->file.data;

	if (btf->file.size < sizeof(*header) || header->magic != BTF_MAGIC)
		return false;

	struct bytes body = bytes_from(btf->file, header->hdr_len);

	btf->types = bytes_slice(body, header->type_off, header->type_len);
	btf->strings = bytes_slice(body, header->str_off, header->str_len);
	return btf->types.size && (uintptr_t)btf->types.data % sizeof(uint32_t) == 0 &&
	       btf->strings.size && !btf->strings.data[btf->strings.size - 1];
}

static bool index_types(struct kernel_btf *btf)
{
	size_t most = 1 + btf->types.size / sizeof(struct btf_type), offset = 0;
	uint32_t id = 1;

	btf->offsets = xcalloc(most, sizeof(*btf->offsets));
	btf->kinds = xcalloc(most, sizeof(*btf->kinds));
	for (; offset + sizeof(struct btf_type) <= btf->types.size; id++) {
		const struct btf_type *type = (const void *)(btf->types.data + offset);
		size_t size = kernel_btf_type_bytes(type);

		if (!size)
			return false;
		btf->offsets[id] = offset;
		btf->kinds[id] = btf_kind(type);
		offset += size;
	}
	btf->count = id;
	return offset == btf->types.size;
}

struct kernel_btf *kernel_btf_open(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;

	struct kernel_btf *btf = xcalloc(1, sizeof(*btf));

	btf->file = map_or_read(fd, status.st_size);
	if (find_sections(btf) && index_types(btf))
		return btf;
	kernel_btf_close(btf);
	return NULL;
}

void kernel_btf_close(struct kernel_btf *btf)
{
	if (!btf)
		return;
	if (btf->file.data)
		munmap((void *)btf->file.data, btf->file.size);
	free(btf->offsets);
	free(btf->kinds);
	free(btf);
}

const struct btf_type *kernel_btf_type(const struct kernel_btf *btf, uint32_t id)
{
	static const struct btf_type nothing;

	return id && id < btf->count ? (const void *)(btf->types.data + btf->offsets[id])
				     : &nothing;
}

const char *kernel_btf_string(const struct kernel_btf *btf, uint32_t offset)
{
	return offset < btf->strings.size ? (const char *)btf->strings.data + offset : "";
}

uint32_t kernel_btf_next(const struct kernel_btf *btf, int kind, uint32_t after_id)
{
	const uint8_t *next = memchr(btf->kinds + after_id + 1, kind, btf->count - after_id - 1);

	return next ? next - btf->kinds : 0;
}

uint32_t kernel_btf_find(const struct kernel_btf *btf, int kind, const char *name)
{
	for (uint32_t id = 0; (id = kernel_btf_next(btf, kind, id));)
		if (strcmp(kernel_btf_string(btf, kernel_btf_type(btf, id)->name_off), name) == 0)
			return id;
	return 0;
}
