/* The words that say which recording a picture shows. The caller frees and escapes them. */
#pragma once

#include "analysis/scan/scan.h"

/* What was recorded. */
char *caption_title(const struct recording *recording);
/* How long, how many threads, where and when; and whether anything is missing. */
char *caption_details(const struct recording *recording);
/* To follow the details: what the filters leave out of a flame graph, or nothing. */
char *caption_filter(const struct filter *filter);
