//! The system calls that read a path, and the seccomp filter that stops a program at them.

use std::io;

use furrow_core::Read;
use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO,
    SECCOMP_RET_TRACE, c_long,
};
use seccompiler::sock_filter;

/// How a call names its path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// By its first argument, from the working folder.
    Path,
    /// By its second, from the folder that is open as its first.
    PathAt,
    /// It has no path, only a file that is open as its first argument.
    Open,
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub number: c_long,
    pub form: Form,
    pub read: Read,
}

const fn call(number: c_long, form: Form, read: Read) -> Call {
    Call { number, form, read }
}

/// What is renamed or linked can be read under its new name, unseen.
const CALLS: &[Call] = &[
    call(libc::SYS_openat, Form::PathAt, Read::Opened),
    call(libc::SYS_newfstatat, Form::PathAt, Read::Checked),
    call(libc::SYS_statx, Form::PathAt, Read::Checked),
    call(libc::SYS_getdents64, Form::Open, Read::Listed),
    call(libc::SYS_openat2, Form::PathAt, Read::Opened),
    call(libc::SYS_faccessat, Form::PathAt, Read::Checked),
    call(libc::SYS_faccessat2, Form::PathAt, Read::Checked),
    call(libc::SYS_readlinkat, Form::PathAt, Read::Checked),
    call(libc::SYS_chdir, Form::Path, Read::Checked),
    call(libc::SYS_execve, Form::Path, Read::Opened),
    call(libc::SYS_execveat, Form::PathAt, Read::Opened),
    call(libc::SYS_linkat, Form::PathAt, Read::Whole),
    call(libc::SYS_renameat2, Form::PathAt, Read::Whole),
    #[cfg(target_arch = "aarch64")]
    call(RENAMEAT, Form::PathAt, Read::Whole),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_renameat, Form::PathAt, Read::Whole),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_open, Form::Path, Read::Opened),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_stat, Form::Path, Read::Checked),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_lstat, Form::Path, Read::Checked),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_access, Form::Path, Read::Checked),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_readlink, Form::Path, Read::Checked),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_getdents, Form::Open, Read::Listed),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_link, Form::Path, Read::Whole),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_rename, Form::Path, Read::Whole),
];

/// The `libc` crate has no name for it on this processor.
#[cfg(target_arch = "aarch64")]
const RENAMEAT: c_long = 38;

/// The kernel's `AUDIT_ARCH_*` of this processor. On any other, every call is stopped as a foreign one.
const ARCHITECTURE: u32 = match () {
    () if cfg!(target_arch = "x86_64") => 0xc000_003e,
    () if cfg!(target_arch = "aarch64") => 0xc000_00b7,
    () => 0,
};

/// The call at which the filter has stopped a program, by the number that it gives the tracer.
/// `None` for a call of a program for another processor, such as a 32-bit one.
pub(super) fn stopped_at(number: c_long) -> Option<Call> {
    CALLS.get(usize::try_from(number).ok()?).copied()
}

/// Filters this thread, and all that it becomes or starts.
pub(super) fn install_filter() -> io::Result<()> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let give = |action| step(BPF_RET | BPF_K, action, 0, 0);
    let if_equal = |value, action| [step(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), give(action)];
    // In `struct seccomp_data`, the call's number is at byte 0 and its architecture at byte 4.
    let mut program = vec![
        load(4),
        step(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
        give(SECCOMP_RET_TRACE | CALLS.len() as u32),
        load(0),
    ];
    for (index, call) in (0..).zip(CALLS) {
        program.extend(if_equal(call.number as u32, SECCOMP_RET_TRACE | index));
    }
    // io_uring opens files with no call. Containers refuse it too, so programs can do without.
    program
        .extend(if_equal(libc::SYS_io_uring_setup as u32, SECCOMP_RET_ERRNO | libc::ENOSYS as u32));
    program.push(give(SECCOMP_RET_ALLOW));
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}
