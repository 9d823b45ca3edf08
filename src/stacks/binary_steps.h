/* Asks the parser how to step out of a binary's code, and checks what it says. */
#pragma once

#include "stacks/files/binary.h"
#include "stacks/unwind/step.h"

/* As module_step(), with the rule filled in. Its expressions last as binary_ask()'s reply does. */
void binary_step(struct binary *binary, const struct root *root, uint64_t pc, bool returns,
		 struct step *step);
/* False if the code shows that nothing returns to this address. */
bool binary_may_return_to(struct binary *binary, uint64_t pc);
