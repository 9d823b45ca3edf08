/* --goroutines: what the probes in Go's scheduler send. Include records.h first. */
#pragma once

enum raw_go_action {
	RAW_GO_PARK,
	RAW_GO_READY,
	RAW_GO_RUN,
	RAW_GO_YIELD, /* it stays runnable */
	RAW_GO_EXIT,
};

enum {
	RAW_GO_FRAMES_MAX = 128,
	RAW_GO_ARGUMENTS = 4,
};

/* A probe's cookie: what it means, and offsets in the process's `struct g` and `struct m`. */
union raw_go_probe {
	struct {
		__u64 action : 20; /* wide, to leave the flags of enum raw_probe clear */
		__u64 number : 10, start_pc : 10, saved_fp : 10, current_g : 12;
	};
	__u64 cookie;
};

struct raw_go_task {
	__u64 number, start_pc;
};

struct raw_goroutine {
	struct raw_header header;
	struct raw_go_task subject;
	struct raw_go_task waker; /* zeros if the scheduler itself makes it ready */
	__u8 action, is_whole;
	__u16 frame_count;
	/* The rest is sent only as far as the frames reach. They are the subject's when it parks,
	 * else the waker's. */
	__u64 arguments[RAW_GO_ARGUMENTS]; /* the first of each of the innermost frames */
	__u64 frames[RAW_GO_FRAMES_MAX];   /* each inside its call */
};
