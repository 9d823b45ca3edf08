/* The address spaces of the recorded processes, followed through fork, exec and mmap.
 * Calls come in time order, but late: the process may be gone. Pids are in our namespace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/traits.h"
#include "stacks/process/space_memory.h"
#include "stacks/process/spaces_listener.h"

/* All spaces, and the modules that they share. */
struct spaces;
struct space;

struct spaces *spaces_create(const struct spaces_listener *listener);
void spaces_destroy(struct spaces *spaces);

/* Reads /proc; on a known process it catches up with lost events. Empty if the process is gone. */
struct space *spaces_attach(struct spaces *spaces, uint32_t pid);
/* The process was stuck, so attaching is to be tried again. */
bool space_is_unread(const struct space *space);
/* The child starts with a copy of the parent's mappings. Replaces an earlier holder of its pid. */
struct space *spaces_fork(struct spaces *spaces, const struct space *parent, uint32_t pid);
struct space *spaces_find(const struct spaces *spaces, uint32_t pid);
/* May give notes. */
void spaces_remove(struct spaces *spaces, struct space *space);

/* Forgets all mappings. `replaced` is not called: the caller knows. */
void space_exec(struct space *space);
/* Optional: finds the perf map of a process in a container even if it is gone from /proc. */
void space_set_inner_pid(struct space *space, uint32_t inner_pid);
/* Opens the file at once, while it is still there; parsing waits until it is needed. */
void space_map(struct space *space, const struct mapping *mapping);

/* A mapped file's code. The same identity at the same addresses is the same code. */
struct code_range {
	uint64_t start, end, identity;
};

/* False for generated code, and where nothing is mapped. */
bool space_code_at(const struct space *space, uint64_t address, struct code_range *range);
bool space_has_other_code(const struct space *space, const struct code_range *range);
bool space_is_empty(const struct space *space);
/* The runtime that the code's file belongs to, or that generated it. */
enum runtime space_runtime_at(const struct space *space, uint64_t address);

/* Changes whenever an address may come to mean something else, a growing perf map included.
 * Spaces share a version only while they mean the same, so it can key a cache. */
uint64_t space_version(const struct space *space);
/* At each checkpoint: looks for perf maps that appeared or grew. */
void spaces_refresh(struct spaces *spaces);
/* Tells the user, once, why the process lacks stacks. */
void spaces_note_stuck(struct spaces *spaces, uint32_t pid);
/* Before the last checkpoint: gives the notes about perf maps that never came. */
void spaces_finish(struct spaces *spaces);
