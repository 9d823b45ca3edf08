/* Picks the best of what a module says about how to step out of its code. */
#pragma once

#include "stacks/elf/module.h"
#include "stacks/unwind/arch.h"

/* `returns`: pc is a return address. */
void module_step(struct module_file *module, uint64_t pc, bool returns, struct step *step);
struct code module_code(const struct module_file *module, uint64_t pc, bool returns);
