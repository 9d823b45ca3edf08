/* Names for the running kernel's code, through BPF programs that ask it. */
#pragma once

#include "stacks/symbols/kernel_symbols.h"

/* Never fails: where the programs cannot be loaded, no frame is named. With `compat` it reads all
 * of /proc/kallsyms, since Linux 5.15 does not let BPF look up a name. */
struct kernel_symbols *kernel_names_open(bool compat);
