/* The filters on threads. */
#pragma once

#include "analysis/scan.h"

bool filter_selects(const struct filter *filter, const struct catalog *catalog,
		    const struct thread *thread);
/* Also if the kernel cut the wanted name short. */
bool comm_matches(const char *comm, const char *wanted);
