/* The file, pipe, socket or futex that a thread waits on, read while it is still inside the call.
 */
#pragma once

#include <bpf/bpf_endian.h>

#include "file_lock.h"
#include "futex.h"
#include "polled_file.h"

enum {
	NAME_MAX_BYTES = 256,
	PATH_STEPS_MAX = 64
};

static __always_inline struct raw_object *object_payload(struct scratch *scratch)
{
	return (void *)&scratch->payload[at_most(raw_stack_words(&scratch->event), STACK_WORDS)];
}

LOOP_STEP(note_path_step, __u32 index, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	struct raw_object *object = object_payload(scratch);
	struct dentry *dentry = (void *)scratch->path_walk.dentry;
	struct mount *mount = (void *)scratch->path_walk.mount;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		scratch->path_walk.dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		scratch->path_walk.mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		object->name_is_cut = scratch->path_walk.mount != (__u64)mount;
		return object->name_is_cut ? LOOP_ON : LOOP_STOP;
	}
	if (object->name_size > RAW_OBJECT_MAX - NAME_MAX_BYTES)
		return LOOP_STOP;

	char *name = &object->name[at_most(object->name_size, RAW_OBJECT_MAX - NAME_MAX_BYTES)];
	long size =
		bpf_probe_read_kernel_str(name, NAME_MAX_BYTES, BPF_CORE_READ(dentry, d_name.name));

	if (size <= 0)
		return LOOP_STOP;
	object->name_size += size;
	scratch->path_walk.dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	object->name_is_cut = scratch->path_walk.dentry != (__u64)dentry;
	return object->name_is_cut ? LOOP_ON : LOOP_STOP;
}

/* A client has no name of its own, so it gets the server's. */
static __always_inline void describe_unix_socket(struct raw_object *object,
						 struct unix_sock *socket)
{
	struct unix_sock *peer = (void *)BPF_CORE_READ(socket, peer);
	struct unix_address *own = BPF_CORE_READ(socket, addr), *peers = BPF_CORE_READ(peer, addr);
	struct unix_address *address = own ?: peers;
	__u64 size = at_most(BPF_CORE_READ(address, len) - sizeof(short), 108);

	if (address && !bpf_core_read(object->name, size, &address->name[0].sun_path))
		object->name_size = size;
	object->peer_inode = BPF_CORE_READ((struct sock *)peer, sk_socket, file, f_inode, i_ino);
	if (peer && !own != !peers && BPF_CORE_READ((struct sock *)socket, sk_type) != SOCK_DGRAM)
		object->origin = own ? RAW_ACCEPTED : RAW_CONNECTED;
}

/* It keeps its listener's backlog. That may be 0, but it also notes the interface that the
 * connection came in by, in a field that is otherwise for multicast. */
static __always_inline bool tcp_was_accepted(struct sock *sock)
{
	struct inet_sock *inet = (void *)sock;

	return BPF_CORE_READ(sock, sk_max_ack_backlog) || BPF_CORE_READ(inet, mc_index) ||
	       (bpf_core_field_exists(inet->pinet6) && BPF_CORE_READ(inet, pinet6, mcast_oif));
}

static __always_inline void describe_sock(struct raw_object *object, struct sock *sock)
{
	struct sock_common *common = (void *)sock;

	object->family = BPF_CORE_READ(common, skc_family);
	object->origin = BPF_CORE_READ(common, skc_state) == TCP_LISTEN ? RAW_LISTENING : 0;
	if (object->family == AF_UNIX) {
		if (bpf_core_type_exists(struct unix_sock))
			describe_unix_socket(object, (void *)sock);
		return;
	}
	object->protocol = BPF_CORE_READ(sock, sk_protocol);
	object->local_port = BPF_CORE_READ(common, skc_num);
	object->remote_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
	if (!object->origin && object->protocol == IPPROTO_TCP)
		object->origin = tcp_was_accepted(sock) ? RAW_ACCEPTED : RAW_CONNECTED;
	if (object->family == AF_INET) {
		bpf_core_read(object->local_address, 4, &common->skc_rcv_saddr);
		bpf_core_read(object->remote_address, 4, &common->skc_daddr);
	} else if (object->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(object->local_address, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(object->remote_address, 16, &common->skc_v6_daddr);
	}
}

static __always_inline __s64 reference_count(struct file *file)
{
	struct file___with_ref *newer = (void *)file;

	if (bpf_core_field_exists(newer->f_ref))
		return BPF_CORE_READ(newer, f_ref.refcnt.counter) + 1;
	return BPF_CORE_READ(file, f_count.counter);
}

/* An exiting task has no files. Older arm64 kernels do not survive a load through NULL by a program
 * that is being closed. */
static __always_inline bool shares_files(struct task_struct *task)
{
	struct files_struct *files = task->files;

	return files && files->count.counter > 1;
}

static __always_inline struct file *file_in_use(struct task_struct *task, __u32 fd,
						__u32 wait_flags)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd >= BPF_CORE_READ(table, max_fds))
		return NULL;
	bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	/* Where threads share the table, the call holds a reference of its own. Without one, this
	 * is another file that has taken the number during the wait. */
	if ((wait_flags & RAW_SHARED_FILES || shares_files(task)) && reference_count(file) < 2)
		return NULL;
	return file;
}

static __always_inline struct file *awaited_file(struct scratch *scratch, __u32 subject,
						 struct task_struct *task, bool is_current,
						 __u32 wait_flags)
{
	const struct raw_syscall *syscall = &scratch->event.syscall;
	__u32 fd = syscall->arguments[0];

	if (subject == RAW_SUBJECT_POLL) {
		if ((__u32)syscall->arguments[1] != 1)
			return NULL;
		if (!is_current)
			return first_polled_file(scratch, task);
		if (bpf_probe_read_user(&fd, sizeof(fd), (void *)syscall->arguments[0]))
			return NULL;
	}
	/* poll() holds its files while it waits, as read() does. */
	return file_in_use(task, fd, wait_flags);
}

static __always_inline void describe_path(struct scratch *scratch, struct raw_object *object,
					  __u64 dentry, __u64 vfsmount)
{
	struct stack_walk walk = { .scratch = scratch };

	scratch->path_walk.dentry = dentry;
	scratch->path_walk.mount = vfsmount - bpf_core_field_offset(struct mount, mnt);
	object->name_is_cut = true;
	bpf_loop(PATH_STEPS_MAX, note_path_step, &walk, 0);
}

static __always_inline bool describe_file(struct scratch *scratch, struct raw_object *object,
					  struct file *file)
{
	if (!file)
		return false;

	struct inode *inode = BPF_CORE_READ(file, f_inode);

	object->inode = BPF_CORE_READ(inode, i_ino);
	object->mode = BPF_CORE_READ(inode, i_mode);
	if ((object->mode & S_IFMT) == S_IFSOCK) {
		struct socket *socket = BPF_CORE_READ(file, private_data);

		describe_sock(object, BPF_CORE_READ(socket, sk));
	} else {
		describe_path(scratch, object, (__u64)BPF_CORE_READ(file, f_path.dentry),
			      (__u64)BPF_CORE_READ(file, f_path.mnt));
	}
	return true;
}

static __always_inline void include_object(struct scratch *scratch, const struct raw_object *object)
{
	scratch->event.object_words =
		(offsetof(struct raw_object, name) + object->name_size + 7) / 8;
}

/* After take_object(), for a wait that follows_refusal(). */
static __noinline void take_refused_file(struct scratch *scratch, const struct refusal *refusal)
{
	struct raw_object *object = object_payload(scratch);
	struct dentry *dentry = (void *)refusal->dentry;

	/* The file may have been closed, and its dentry put to another use. */
	if (scratch->event.object_words || (__u64)BPF_CORE_READ(dentry, d_inode) != refusal->inode)
		return;
	__builtin_memset(object, 0, offsetof(struct raw_object, name));
	object->was_refused = true;
	object->lock_holder = refusal->holder;
	describe_path(scratch, object, refusal->dentry, refusal->mount);
	include_object(scratch, object);
}

/* After the user stack is in place. */
static __noinline void take_object(struct scratch *scratch, struct task_struct *task,
				   bool is_current, __u32 wait_flags)
{
	struct raw_syscall *syscall = &scratch->event.syscall;

	read_syscall(syscall, user_registers(task));
	if ((__u64)syscall->number >= RAW_SYSCALLS)
		return;

	__u32 subject = options.subjects[at_most(syscall->number, RAW_SYSCALLS - 1)];
	struct raw_object *object = object_payload(scratch);

	if (subject == RAW_SUBJECT_NONE)
		return;
	__builtin_memset(object, 0, offsetof(struct raw_object, name));
	if (subject == RAW_SUBJECT_FUTEX
		    ? describe_shared_futex(scratch, object, task)
		    : describe_file(scratch, object,
				    awaited_file(scratch, subject, task, is_current, wait_flags)))
		include_object(scratch, object);
}
