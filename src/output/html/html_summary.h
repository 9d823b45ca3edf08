/* The top of the page. It is plain HTML, so a mail preview that runs no scripts still shows it. */
#pragma once

#include "output/html/html_data.h"

void html_put_findings(FILE *out, const struct findings *findings,
		       const struct recording *recording);
void html_put_totals(FILE *out, const struct recording *recording);
/* What the page leaves out, and the recording's notes. */
void html_put_notices(FILE *out, const struct html_data *data);
