#pragma once

#define F_WRLCK 1
#define F_UNLCK 2
#define FL_CLOSE 64

struct file_lock {
	struct list_head fl_list, fl_blocked_requests;
	void *fl_owner;
	unsigned int fl_flags;
	unsigned char fl_type;
	int fl_pid;
	struct file *fl_file;
	__s64 fl_start, fl_end;
};

/* Linux 6.9 moved what locks and leases share into a part of its own. */
struct file_lock_core {
	struct list_head flc_list, flc_blocked_requests;
	void *flc_owner;
	unsigned int flc_flags;
	unsigned char flc_type;
	int flc_pid;
	struct file *flc_file;
};

struct file_lock___with_core {
	struct file_lock_core c;
};

struct file_lock_context {
	struct list_head flc_flock, flc_posix;
};
