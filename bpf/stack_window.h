/* Reads the current task's memory a page at a time. A helper call for each word would cost several
 * times as much. */
#pragma once

#include "registers.h"

enum {
	LOOP_ON,
	LOOP_STOP
};

struct stack_walk {
	void *ctx;
	struct scratch *scratch;
};

static __always_inline __u64 *user_payload(struct scratch *scratch)
{
	return &scratch->payload[at_most(scratch->event.kernel_words, RAW_KERNEL_FRAMES_MAX)];
}

/* Some CPUs copy several times faster when both sides are aligned alike. */
static __always_inline __u64 *window_words(struct scratch *scratch)
{
	return (__u64 *)(scratch->window + (scratch->unwinding.window_skew & (CACHE_LINE - 8)));
}

/* From the address to the end of its page, or of the stack. */
static __always_inline bool load_window(struct scratch *scratch, __u64 address)
{
	struct unwinding *at = &scratch->unwinding;

	at->window_skew = -as_number(scratch, scratch->window);
	at->window = address & -(__u64)CACHE_LINE;
	at->window_size = RAW_PAGE - at->window % RAW_PAGE;
	if (at->top > address && at->top - at->window < at->window_size)
		at->window_size = at->top - at->window;
	return !bpf_probe_read_user(window_words(scratch), at_most(at->window_size, RAW_PAGE),
				    (void *)at->window);
}

static __always_inline bool read_window(struct scratch *scratch, __u64 address, __u64 *word)
{
	__u64 offset = address - scratch->unwinding.window;

	if (offset >= scratch->unwinding.window_size || offset % 8)
		return false;
	*word = window_words(scratch)[at_most(offset / 8, RAW_PAGE / 8 - 1)];
	return true;
}

/* For a search in either direction. */
static __always_inline bool scan_word(struct scratch *scratch, __u64 address, __u64 *word)
{
	return read_window(scratch, address, word) ||
	       (load_window(scratch, address & -(__u64)RAW_PAGE) &&
		read_window(scratch, address, word));
}

/* 0 if it cannot be read. */
static __always_inline __u64 read_user_word(void *unused, __u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}
