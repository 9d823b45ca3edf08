#pragma once

#include "analysis/findings/finding.h"
#include "output/text/terminal.h"

/* Its title after `lead`, which may be empty. */
void finding_print_title(const struct terminal *terminal, const struct finding *finding,
			 const char *lead);
/* The same, and its evidence below. */
void finding_print(const struct terminal *terminal, const struct finding *finding,
		   const char *lead);
