package seccomp

import "golang.org/x/sys/unix"

// allowed is the allowlist. The rules in refused.go come before it.
var allowed = []Rule{
	{Action: Allow, Why: "reading and writing what is already open", Calls: `
		read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek
		close close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2
		sendfile splice tee vmsplice copy_file_range
		fadvise64 readahead cachestat fallocate ftruncate fsync fdatasync sync_file_range`},
	{Action: Allow, Why: "dpkg and installers flush with these; they only cost time", Calls: `sync syncfs`},
	{Action: Allow, Why: "paths resolve inside the sandbox's root; the kernel refuses device nodes", Calls: `
		open openat openat2 creat truncate mknod mknodat
		stat lstat fstat newfstatat fstatat statx statfs fstatfs access faccessat faccessat2
		getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir
		link linkat symlink symlinkat readlink readlinkat unlink unlinkat rename renameat renameat2
		chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat umask utime utimes futimesat utimensat
		getxattr lgetxattr fgetxattr getxattrat setxattr lsetxattr fsetxattr setxattrat
		listxattr llistxattr flistxattr listxattrat removexattr lremovexattr fremovexattr removexattrat`},
	{Action: Allow, Why: "dpkg and debootstrap use it; there is nothing above the root to escape to", Calls: `chroot`},
	{Action: Allow, Why: "waiting for events", Calls: `
		select pselect6 poll ppoll epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
		eventfd eventfd2 signalfd signalfd4 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch`},
	{Action: Allow, Why: "databases use the older asynchronous I/O, and do not fall back", Calls: `
		io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents`},
	{Action: Allow, Why: "a process's own memory", Calls: `
		brk mmap munmap mremap mprotect madvise mincore msync mseal remap_file_pages membarrier
		mlock mlock2 munlock mlockall munlockall memfd_create map_shadow_stack
		pkey_alloc pkey_free pkey_mprotect get_mempolicy`},
	{Action: Allow, Why: "processes and threads; new namespaces were refused above", Calls: `
		fork vfork clone unshare execve execveat exit exit_group wait4 waitid
		getpid getppid gettid getpgid getpgrp getsid setpgid setsid pidfd_open
		set_tid_address set_robust_list get_robust_list rseq arch_prctl prctl
		futex futex_waitv futex_wait futex_wake futex_requeue restart_syscall uretprobe`},
	{Action: Allow, Why: "debuggers and sanitizers; they see only this sandbox, and cannot attach to its guest", Calls: `
		ptrace process_vm_readv process_vm_writev`},
	{Action: Allow, Why: "debuggers turn address randomisation off; the other personalities are legacy code",
		Calls: `personality`, When: &Condition{OneOf: []uint32{0, 0x8, 0x20000, 0x20008, 0x40000, 0xffffffff}}},
	{Action: Allow, Why: "signals reach only this sandbox's processes", Calls: `
		kill tkill tgkill pidfd_send_signal pause sigaltstack rt_sigaction rt_sigprocmask rt_sigreturn
		rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo`},
	{Action: Allow, Why: "sudo and servers change user, among ids that mean nothing outside", Calls: `
		getuid geteuid getgid getegid getresuid getresgid getgroups capget capset
		setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups`},
	{Action: Allow, Why: "a program may give up more of its own rights", Calls: `
		seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self`},
	{Action: Allow, Why: "scheduling and limits, which cannot be raised past the sandbox's", Calls: `
		sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getattr sched_setattr
		sched_getscheduler sched_setscheduler sched_get_priority_max sched_get_priority_min sched_rr_get_interval
		getpriority setpriority ioprio_get ioprio_set getrlimit setrlimit prlimit64 getrusage getcpu`},
	{Action: Allow, Why: "clocks and timers; only the host's root can adjust a clock", Calls: `
		time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep adjtimex clock_adjtime
		alarm getitimer setitimer timer_create timer_delete timer_gettime timer_settime timer_getoverrun
		timerfd_create timerfd_gettime timerfd_settime`},
	{Action: Allow, Why: "facts about the machine", Calls: `uname getrandom`},
	{Action: Allow, Why: "the sandbox has its own IPC namespace; PostgreSQL and X need these", Calls: `
		shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
		mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr`},
	{Action: Allow, Why: "these families stay inside the sandbox's network namespace",
		Calls: `socket socketpair`, When: &Condition{OneOf: []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6}}},
	{Action: Allow, Why: "getaddrinfo, ip and ss list interfaces and sockets this way",
		Calls: `socket`, When: &Condition{OneOf: []uint32{unix.AF_NETLINK},
			AndAlso: &Condition{Arg: 2, OneOf: []uint32{unix.NETLINK_ROUTE, unix.NETLINK_SOCK_DIAG}}}},
	{Action: Absent, Errno: unix.EPROTONOSUPPORT, Why: "su and useradd try the audit socket, and take this to mean that there is no auditing",
		Calls: `socket`, When: &Condition{OneOf: []uint32{unix.AF_NETLINK}}},
	{Action: Deny, Name: "socket-families", Why: "vsock reaches the hypervisor, and the rest is little-used kernel code",
		Calls: `socket socketpair`, Hint: "a sandbox has only Unix, IPv4 and IPv6 sockets"},
	{Action: Allow, Why: "using a socket that was allowed", Calls: `
		bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
		sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg`},
}

var emulated = []Rule{
	{Action: Emulate, Calls: `sysinfo`, Why: "Java and others size their heaps by it, so it must give the sandbox's memory"},
}
