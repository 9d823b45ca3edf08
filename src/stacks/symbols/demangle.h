/* From a symbol's name to the one in the source. */
#pragma once

#include <stdbool.h>

/* Demangles C++ (without parameters, as perf does) and Rust, and drops symbol versions and the
 * marks of compiler-made copies, such as ".isra.0". The caller frees it. */
char *demangle(const char *symbol);
/* The same, with C++ parameters. */
char *demangle_fully(const char *symbol);

/* Whether the compiler split it off a function, as ".cold" or ".part.0". */
bool symbol_is_piece(const char *symbol);
