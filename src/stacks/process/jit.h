/* Follows the perf map of one process, and says what to do when there is none. */
#pragma once

#include "base/notes.h"
#include "runtime/runtime.h"
#include "stacks/files/proc.h"

struct jit;

/* Call it early: it learns what it needs from /proc. Both are borrowed. */
struct jit *jit_create(struct proc *proc, struct notes *notes);
/* A forked child has its parent's code, but names further code in a map of its own. */
struct jit *jit_fork(const struct jit *parent, struct proc *child);
void jit_destroy(struct jit *jit);

void jit_set_runtime(struct jit *jit, enum runtime runtime);
enum runtime jit_runtime(const struct jit *jit);
/* The process has generated code, so its map is worth looking for. */
void jit_set_has_code(struct jit *jit);
/* At each checkpoint. */
void jit_refresh(struct jit *jit);
/* The process or the recording is ending, so a map that is missing now stays so. */
void jit_finish(struct jit *jit);

/* Unique to this process and the present contents of its map. */
uint64_t jit_version(struct jit *jit);
/* NULL if the map does not have it. */
const char *jit_name(struct jit *jit, uint64_t address);
/* Other code has just been at that address. */
bool jit_name_is_in_doubt(struct jit *jit, uint64_t address);
