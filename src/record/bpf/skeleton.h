/* Opens the BPF programs, in the build for newer kernels or in the one of bpf/compat.h. */
#pragma once

#include <stdbool.h>

struct offcpu_bpf;

/* `types_fd` holds the kernel's types by the time of loading. NULL with errno on failure. */
struct offcpu_bpf *skeleton_open(bool compat, int types_fd);
