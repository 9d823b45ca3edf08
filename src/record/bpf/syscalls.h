/* What each system call waits on, which the hooks read, and why. */
#pragma once

#include "record/bpf/raw.h"

struct syscall_class {
	uint8_t subject; /* enum raw_subject */
	uint8_t reason;  /* for a call on a descriptor: if that is a file on a disk */
};

struct syscall_class syscall_class_of(int64_t number);
