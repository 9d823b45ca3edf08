#pragma once

#define S_IFMT 0170000
#define S_IFIFO 0010000
#define S_IFSOCK 0140000

struct list_head {
	struct list_head *next, *prev;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct inode {
	unsigned short i_mode;
	unsigned long i_ino;
	struct file_lock_context *i_flctx;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
	void *f_ep;
	struct {
		__s64 counter;
	} f_count;
};

/* Linux 6.13 replaced f_count with a count that is one lower. */
struct file___with_ref {
	struct {
		struct {
			__s64 counter;
		} refcnt;
	} f_ref;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct eventpoll {
	struct {
		struct {
			struct rb_node *rb_node;
		} rb_root;
	} rbr;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct {
		int counter;
	} count;
	struct fdtable *fdt;
};

struct wait_queue_entry {
	void *private;
	struct list_head entry;
};

struct poll_table_entry {
	struct file *filp;
	struct wait_queue_entry wait;
};

struct poll_wqueues {
	struct task_struct *polling_task;
	struct poll_table_entry inline_entries[1];
};
