/* The rules that say whether a wait is idle. The first that fits decides; docs/diagnosis.md
 * describes each. */
#pragma once

#include <stdbool.h>

/* Its constant, its name, and whether the wait is idle. */
#define EACH_WAIT_RULE(X)                                                                          \
	/* Facts about the one wait. */                                                            \
	X(RULE_RUNNABLE, "runnable", false)                                                        \
	X(RULE_SPAN, "span", false)                                                                \
	X(RULE_STALL, "stall", false)                                                              \
	X(RULE_REQUEST, "request", false)                                                          \
	X(RULE_COMMAND, "command", false)                                                          \
	X(RULE_HOLDS_UP, "holds-up-others", false)                                                 \
	/* Facts about the place where the thread waits. */                                        \
	X(RULE_LOCK_OR_IO, "lock-or-io", false)                                                    \
	X(RULE_ANSWER, "answer", false)                                                            \
	X(RULE_NO_WORK, "no-work", true)                                                           \
	/* Guesses from how it waits there. */                                                     \
	X(RULE_MID_JOB, "mid-job", false)                                                          \
	X(RULE_TIMER_LOOP, "timer-loop", true)                                                     \
	X(RULE_PARKED, "parked", true)                                                             \
	X(RULE_INPUT, "input", true)                                                               \
	X(RULE_TURNS, "turns", false)                                                              \
	X(RULE_POOL, "pool", true)                                                                 \
	X(RULE_BLOCKING_CALL, "blocking-call", false)                                              \
	X(RULE_BUSY_WAKER, "busy-waker", false)                                                    \
	X(RULE_LOOP, "loop", true)                                                                 \
	X(RULE_UNSAMPLED, "not-sampled", true)

#define RULE_CONSTANT(constant, name, idle) constant,
#define RULE_NAME(constant, name, idle) name,
#define RULE_IDLE(constant, name, idle) idle,

enum wait_rule {
	EACH_WAIT_RULE(RULE_CONSTANT)
};

static inline const char *wait_rule_name(enum wait_rule rule)
{
	static const char *const names[] = { EACH_WAIT_RULE(RULE_NAME) };

	return names[rule];
}

static inline bool wait_rule_is_idle(enum wait_rule rule)
{
	static const bool idle[] = { EACH_WAIT_RULE(RULE_IDLE) };

	return idle[rule];
}
