/* Turns a step of a thread into those of the tasks, such as goroutines, that its work waits in. */
#pragma once

#include "analysis/findings/step.h"

struct activity activity_of_tasks(const struct task_group *group);

/* While its threads rest, a process's work waits in its tasks. Which of them is not known, so they
 * share the time as they share all waiting. But background tasks sleep too, so locks and pools
 * first get the share that they have of all requests' time. Returns false if no task waits. */
bool task_steps_of_rest(const struct step *resting, step_taker *take, void *context);

/* While a request waits for a mutex in its task, its thread runs other tasks. So the mutex gets the
 * share of that running which it has of all requests' time. Returns the time that it took. */
uint64_t task_steps_of_running(const struct step *running, step_taker *take, void *context);
