/* What is wrong with the selected threads, as facts. output/words/ puts it into words. */
#pragma once

#include "analysis/findings/explanation.h"

struct diagnosis {
	struct stepper *stepper;
	subject_vec subjects;
	delay_vec delays;                 /* subject by subject, the harmless ones too */
	VEC(struct explanation) problems; /* worst first, and one for each cause */
};

void diagnosis_init(struct diagnosis *diagnosis, const struct summary *summary);
void diagnosis_deinit(struct diagnosis *diagnosis);
