/* Tells whether a C++ exception or a Rust panic could pass through a function. The language's
 * unwinder cannot read a return address that a probe has replaced, and aborts the program. */
#pragma once

#include "stacks/module.h"

bool module_uses_exceptions(struct module_file *module, const struct root *root);

/* Functions of the C library that call back into the program, or unwind its stack. */
bool c_function_may_throw(const char *name);

/* Follows the function's calls through its module. NULL if none can throw; else what might, such
 * as "it calls __cxa_throw", which the caller frees. In doubt it says that one might. */
char *exception_path(struct module_file *module, const struct root *root, uint64_t address);
