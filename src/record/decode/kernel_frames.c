#include "record/decode/kernel_frames.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"

/* Names differ between kernels and are often inlined away, so each line has several. The first
 * line that matches wins. */
static const struct {
	struct kernel_trait trait;
	const char *patterns;
} known_functions[] = {
	{ { .role = ROLE_OUR_PROGRAM }, "bpf_prog_*_offcpu_*" },
	{ { .role = ROLE_HOOK }, "bpf_trace_run* __bpf_trace_* __traceiter_* __probestub_*" },
	{ { .role = ROLE_SCHEDULER },
	  "schedule schedule_timeout* __schedule finish_task_switch __switch_to schedule_rtlock" },
	{ { .role = ROLE_TIMER },
	  "hrtimer_wakeup __hrtimer_run_queues __run_hrtimer hrtimer_interrupt call_timer_fn "
	  "process_timeout run_timer_softirq hrtimer_run_softirq" },
	{ { .role = ROLE_SOFTIRQ }, "handle_softirqs __do_softirq __softirqentry_text_start" },
	{ { .role = ROLE_IRQ },
	  "*sysvec_* *common_interrupt *handle_irq_event* el[01]_interrupt gic_handle_irq "
	  "do_interrupt_handler el1h_64_[if]* irq_work_* *flush_smp_call_function_queue "
	  "fred_extint "
	  "*xen_pv_evtchn_do_upcall asm_exc_nmi do_idle cpu_startup_entry" },
	{ { .role = ROLE_TASK },
	  "do_syscall_64 entry_SYS* do_int80_* *do_fast_syscall_32 ret_from_fork* kthread "
	  "asm_exc_* "
	  "*exit_to_user_mode* arch_do_signal* do_notify_resume el0_svc* el0t_*_sync*" },
	{ { .role = ROLE_NETWORK }, "net_rx_action net_tx_action __napi_poll" },
	{ { .role = ROLE_LOOPBACK }, "process_backlog" },
	{ { .role = ROLE_SEND }, "__dev_queue_xmit ip_finish_output2 ip6_finish_output2" },
	{ { .role = ROLE_BLOCK },
	  "blk_done_softirq blk_complete_reqs blk_update_request blk_mq_end_request* bio_endio" },

	{ { .reason = REASON_STOPPED, .decisive = true },
	  "do_signal_stop ptrace_stop do_freezer_trap __refrigerator" },
	{ { .reason = REASON_KERNEL_LOCK, .decisive = true },
	  "__mutex_lock* mutex_lock* rwsem_down_* down_read* down_write* __down __down_* "
	  "percpu_rwsem_wait __lock_sock" },
	/* PREEMPT_RT's. Not rt_mutex_slowlock_block, where a PI futex waits too. */
	{ { .reason = REASON_KERNEL_LOCK, .decisive = true },
	  "rt_spin_lock rt_read_lock rt_write_lock rtlock_slowlock* rt_mutex_slowlock "
	  "rt_mutex_lock* __rt_mutex_slowlock* rwbase_* __rwbase_*" },
	{ { .reason = REASON_PAGE_FAULT, .decisive = true },
	  "handle_mm_fault do_user_addr_fault do_page_fault exc_page_fault handle_userfault" },
	{ { .reason = REASON_DISK_SYNC, .decisive = true },
	  "vfs_fsync* ext4_sync_file xfs_file_fsync btrfs_sync_file blkdev_fsync ksys_sync "
	  "sync_filesystem" },
	{ { .reason = REASON_FILE_LOCK, .decisive = true },
	  "locks_lock_inode_wait fcntl_setlk* do_lock_file_wait" },
	{ { .reason = REASON_PIPE, .decisive = true }, "fifo_open wait_for_partner" },

	{ { .reason = REASON_FUTEX }, "futex_wait* __futex_wait futex_do_wait futex_lock_pi" },
	{ { .reason = REASON_SLEEP }, "do_nanosleep hrtimer_nanosleep* msleep* usleep_range*" },
	{ { .reason = REASON_POLL },
	  "do_sys_poll do_select ep_poll do_epoll_wait do_restart_poll" },
	{ { .reason = REASON_PIPE }, "pipe_read pipe_write anon_pipe_* pipe_wait_*" },
	{ { .reason = REASON_SOCKET },
	  "sk_wait_data sk_stream_wait_* unix_stream_* __skb_wait_for_more_packets "
	  "sock_alloc_send_pskb" },
	{ { .reason = REASON_CHILD }, "do_wait wait_for_vfork_done kernel_clone" },
	{ { .reason = REASON_TERMINAL }, "n_tty_read n_tty_write tty_wait_until_sent" },
	{ { .reason = REASON_DISK_WRITE },
	  "balance_dirty_pages* folio_wait_writeback jbd2_log_wait_commit wait_transaction_locked "
	  "jbd2_journal_commit_transaction do_writepages wb_wait_for_completion "
	  "wait_on_page_writeback" },
	{ { .reason = REASON_DISK_READ },
	  "filemap_read filemap_get_pages ext4_bread* ext4_read_bh* __ext4_find_entry "
	  "__ext4_get_inode_loc xfs_buf_read* read_extent_buffer_pages*" },
};

/* A kernel thread that calls the scheduler from its main loop has nothing to do. */
static const char idle_loops[] = "worker_thread smpboot_thread_fn rescuer_thread kthreadd kswapd "
				 "kcompactd rcu_gp_* kthread_worker_fn irq_thread kjournald2";

static bool matches_any(const char *function, const char *patterns)
{
	char pattern[64];

	while (*patterns) {
		size_t length = strcspn(patterns, " ");

		if (patterns[0] == '*' || patterns[0] == function[0]) {
			*(char *)mempcpy(pattern, patterns, length) = '\0';
			if (!fnmatch(pattern, function, 0))
				return true;
		}
		patterns += length + (patterns[length] == ' ');
	}
	return false;
}

struct kernel_trait kernel_trait_of(const char *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_functions); i++)
		if (matches_any(function, known_functions[i].patterns))
			return known_functions[i].trait;
	return (struct kernel_trait){ .reason = matches_any(function, idle_loops)
							? REASON_KERNEL_IDLE
							: REASON_NONE };
}

size_t kernel_frames_own(const struct kernel_trait *frames, size_t count, bool from_hook)
{
	enum {
		HOOK_DEPTH_MOST = 6
	};
	size_t own = 0;

	/* A hook's stack starts in our program, even where that has no name. */
	for (size_t i = 0; i < count; i++) {
		/* An interrupt may have come upon another of our programs. */
		if (from_hook && (frames[i].role == ROLE_IRQ || frames[i].role == ROLE_SOFTIRQ))
			break;
		if (frames[i].role == ROLE_OUR_PROGRAM ||
		    (frames[i].role == ROLE_HOOK &&
		     ((from_hook && i < HOOK_DEPTH_MOST) || (own && own == i))))
			own = i + 1;
	}
	return own;
}

struct kernel_trait kernel_frames_reason(const struct kernel_trait *frames, size_t count)
{
	struct kernel_trait found = { 0 };
	bool only_scheduler = true;

	for (size_t i = 0; i < count; i++) {
		if (frames[i].decisive)
			return frames[i];
		if (!found.reason && (frames[i].reason != REASON_KERNEL_IDLE || only_scheduler))
			found.reason = frames[i].reason;
		only_scheduler &= frames[i].role == ROLE_SCHEDULER;
	}
	return found;
}

/* A packet to this machine is received in a softirq that the sender itself runs, on its way out
 * of the send. That is no chance interruption: the sender is the waker. */
static bool runs_inside_a_send(const struct kernel_trait *outer, size_t count)
{
	bool sends = false;

	for (size_t i = 0; i < count; i++) {
		sends |= outer[i].role == ROLE_SEND;
		if (outer[i].role == ROLE_TASK)
			return sends;
		if (outer[i].role == ROLE_IRQ || outer[i].role == ROLE_SOFTIRQ)
			break;
	}
	return false;
}

struct wake_context kernel_frames_waker(const struct kernel_trait *frames, size_t count)
{
	bool by_timer = false, from_loopback = false;
	const char *source = NULL;

	for (size_t i = 0; i < count; i++) {
		enum kernel_role role = frames[i].role;

		by_timer |= role == ROLE_TIMER;
		from_loopback |= role == ROLE_LOOPBACK;
		if (role == ROLE_NETWORK || role == ROLE_BLOCK)
			source = role == ROLE_NETWORK ? "network" : "block";
		if (role == ROLE_SOFTIRQ && from_loopback &&
		    runs_inside_a_send(frames + i + 1, count - i - 1))
			return (struct wake_context){ .kind = WAKER_THREAD,
						      .source = "loopback",
						      .frame_count = count };
		if (role == ROLE_SOFTIRQ || role == ROLE_IRQ) {
			enum waker_kind kind = role == ROLE_IRQ ? WAKER_IRQ : WAKER_SOFTIRQ;

			return (struct wake_context){ .kind = by_timer ? WAKER_TIMER : kind,
						      .source = source,
						      .frame_count = i + 1 };
		}
		if (role == ROLE_TASK && !by_timer)
			return (struct wake_context){ .kind = WAKER_THREAD,
						      .source = NULL,
						      .frame_count = count };
	}
	/* Without proof of a task's context, it may be an interrupt's. */
	return (struct wake_context){ .kind = by_timer ? WAKER_TIMER : WAKER_UNKNOWN,
				      .source = source,
				      .frame_count = 0 };
}
