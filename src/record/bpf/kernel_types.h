/* The part of the kernel's BTF that our programs refer to. libbpf searches all types it is given
 * once for each type that it needs, which would be a quarter of the time to arm; and without
 * CAP_SYS_ADMIN it fails when it turns to the modules for a type that is missing. */
#pragma once

#include "base/error.h"
#include "record/bpf/kernel_btf.h"

/* Writes to `fd` the structures that `ours` names, with all that they contain. */
MUST_CHECK struct error *kernel_types_write(const struct kernel_btf *kernel, const struct btf *ours,
					    int fd);
