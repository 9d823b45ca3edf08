#include "record/bpf/skeleton.h"

#include "base/memory.h"
#include "record/bpf/raw.h"
#include "requests/request_records.h"

#include "offcpu.skel.h"
#include "offcpu_compat.skel.h"

_Static_assert(sizeof(struct offcpu_bpf__bss) == sizeof(struct offcpu_compat_bpf__bss) &&
		       sizeof(struct offcpu_bpf__rodata) ==
			       sizeof(struct offcpu_compat_bpf__rodata),
	       "one skeleton serves both builds");

struct offcpu_bpf *skeleton_open(bool compat, int types_fd)
{
	AUTO_FREE char *types_path = xasprintf("/proc/self/fd/%d", types_fd);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types_path);
	struct offcpu_bpf *skeleton = xcalloc(1, sizeof(*skeleton));
	int error = offcpu_bpf__create_skeleton(skeleton);

	if (!error && compat)
		skeleton->skeleton->data =
			(void *)offcpu_compat_bpf__elf_bytes(&skeleton->skeleton->data_sz);
	error = error ?: bpf_object__open_skeleton(skeleton->skeleton, &options);
	if (!error)
		return skeleton;
	offcpu_bpf__destroy(skeleton);
	errno = -error;
	return NULL;
}
