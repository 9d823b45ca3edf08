/* Turns DWARF call frame information into steps. */
#pragma once

#include "stacks/unwind/step.h"

/* False if nothing covers the address. Accepts NULL. The step lasts as long as `cfi`. */
bool cfi_step(Dwarf_CFI *cfi, uint64_t address, struct step *step);
