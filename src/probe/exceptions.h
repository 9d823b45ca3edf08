/* Tells whether a C++ exception, a Rust panic or a switch of coroutines could pass through a
 * function. None survives a return address that a probe has replaced. */
#pragma once

#include "stacks/elf/module.h"

bool module_uses_exceptions(struct module_file *module);
/* It imports the function, or has it linked in. */
bool module_refers_to(struct module_file *module, const char *function);
bool module_is_library(const struct module_file *module);
bool module_is_c_library(const struct module_file *module);
bool module_is_language_runtime(const struct module_file *module);

/* Functions of the C library that call back into the program, or unwind or leave its stack. */
bool c_function_may_throw(const char *name);

/* Follows the calls from an address through its module. NULL if none can throw; else what might,
 * such as "it calls __cxa_throw", which the caller frees. In doubt it says that one might.
 * If the process `cancels` threads, so might any call of the C library. */
char *exception_path(struct module_file *module, uint64_t address, bool cancels);
