/* The same programs for kernels before 5.18; see compat.h. */
#define OFFCPU_COMPAT
#include "offcpu.bpf.c" /* NOLINT(bugprone-suspicious-include) */
