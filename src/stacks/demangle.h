/* From a symbol's name to the one in the source. */
#pragma once

/* Demangles C++ (without parameters, as perf does) and Rust, and drops symbol versions and the
 * marks of compiler-made copies, such as ".isra.0". The caller frees it. */
char *demangle(const char *symbol);
/* The same, with C++ parameters. */
char *demangle_fully(const char *symbol);

/* Cuts ".isra.0", ".cold" and the like off in place. */
void drop_compiler_suffix(char *name);
