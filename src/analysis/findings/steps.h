/* Cuts an instance's critical path into steps. */
#pragma once

#include "analysis/findings/step.h"
#include "analysis/graph/critical_path.h"

struct stepper;

struct stepper *stepper_create(const struct summary *summary);
void stepper_destroy(struct stepper *stepper);

void steps_each(struct stepper *stepper, const struct subject *subject,
		const struct instance *instance, step_taker *take, void *context);
