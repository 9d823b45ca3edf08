/* The kernel types that the BPF programs use, with only the fields that they touch. libbpf finds
 * the true offsets at load time, so building needs no kernel's BTF. */
#pragma once

#include "scalars.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86)
#include "x86_64.h"
#elif defined(__TARGET_ARCH_arm64)
#include "arm64.h"
#else
#error "offcpu runs on x86-64 and arm64"
#endif

#include "files.h"
#include "locks.h"
#include "sockets.h"
#include "tasks.h"

#pragma clang attribute pop
