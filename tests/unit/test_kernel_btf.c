#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/vec.h"
#include "record/bpf/kernel_types.h"

static struct kernel_btf *open_bytes(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("btf", 0);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);

	assert_int_equal(write(fd, bytes, size), size);
	return kernel_btf_open(path);
}

static struct btf *small_kernel(void)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	int other = btf__add_struct(btf, "other", 4);

	btf__add_field(btf, "x", number, 0, 0);

	int pointer = btf__add_ptr(btf, other);
	int state = btf__add_enum64(btf, "state", 8, false);

	btf__add_enum64_value(btf, "RUNNING", 1ULL << 40);
	btf__add_func_proto(btf, number);
	btf__add_func_param(btf, "argument", number);
	btf__add_typedef(btf, "task", number);
	btf__add_struct(btf, "task", 16);
	btf__add_field(btf, "link", pointer, 0, 0);
	btf__add_field(btf, "state", state, 64, 0);
	return btf;
}

static void the_running_kernel_reads_as_with_libbpf(void **state)
{
	struct kernel_btf *ours = kernel_btf_open(KERNEL_BTF_PATH);
	struct btf *theirs = btf__parse_raw(KERNEL_BTF_PATH);

	(void)state;
	if (!theirs) {
		kernel_btf_close(ours);
		print_message("this kernel has no BTF that libbpf can read\n");
		skip();
	}
	assert_non_null(ours);
	for (uint32_t id = 1; id < btf__type_cnt(theirs); id++)
		assert_memory_equal(kernel_btf_type(ours, id), btf__type_by_id(theirs, id),
				    kernel_btf_type_bytes(kernel_btf_type(ours, id)));
	assert_int_equal(kernel_btf_find(ours, BTF_KIND_STRUCT, "task_struct"),
			 btf__find_by_name_kind(theirs, "task_struct", BTF_KIND_STRUCT));
	assert_int_equal(kernel_btf_find(ours, BTF_KIND_UNION, "task_struct"), 0);
	kernel_btf_close(ours);
	btf__free(theirs);
}

static void damaged_types_are_refused(void **state)
{
	struct btf *btf = small_kernel();
	uint32_t size;
	const void *intact = btf__raw_data(btf, &size);
	AUTO_FREE char *bytes = memcpy(xcalloc(1, size), intact, size);
	struct btf_header *header = (void *)bytes;
	struct btf_type *first = (void *)(header + 1);

	(void)state;
	for (size_t kept = 0; kept <= header->hdr_len + header->type_len; kept++)
		assert_null(open_bytes(bytes, kept));
	header->type_len -= 4;
	assert_null(open_bytes(bytes, size));
	header->type_len += 4;
	first->info = 31 << 24;
	assert_null(open_bytes(bytes, size));
	btf__free(btf);
}

static void the_excerpt_has_what_our_structures_contain(void **state)
{
	struct btf *whole = small_kernel(), *ours = btf__new_empty();
	uint32_t size;
	const void *bytes = btf__raw_data(whole, &size);
	struct kernel_btf *kernel = open_bytes(bytes, size);
	AUTO_CLOSE int fd = memfd_create("excerpt", 0);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);

	(void)state;
	btf__add_struct(ours, "task___old", 0);
	assert_null(kernel_types_write(kernel, ours, fd));

	struct btf *excerpt = btf__parse_raw(path);

	assert_non_null(excerpt);
	assert_int_equal(btf__find_by_name_kind(excerpt, "task", BTF_KIND_STRUCT), 1);
	assert_true(btf__find_by_name(excerpt, "other") < 0);

	const struct btf_member *member = &btf_members(btf__type_by_id(excerpt, 1))[1];
	const struct btf_enum64 *value = btf_enum64(btf__type_by_id(excerpt, member->type));

	assert_string_equal(btf__name_by_offset(excerpt, member->name_off), "state");
	assert_int_equal(member->offset, 64);
	assert_string_equal(btf__name_by_offset(excerpt, value->name_off), "RUNNING");
	kernel_btf_close(kernel);
	btf__free(excerpt);
	btf__free(ours);
	btf__free(whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_running_kernel_reads_as_with_libbpf),
		cmocka_unit_test(damaged_types_are_refused),
		cmocka_unit_test(the_excerpt_has_what_our_structures_contain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
