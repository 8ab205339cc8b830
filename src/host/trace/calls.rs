//! The system calls that name a file or reach for a network: selecting them in a process, and reading them from outside.

use std::collections::BTreeMap;
use std::ffi::{OsStr, c_int, c_long};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::libc;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::request::{ProcessId, syscall_info};

/// What a process is about to do.
pub(crate) enum SystemCall {
    File(FileCall),
    /// It opens a socket on a network, or connects to a local one that may answer.
    Network,
    /// It could not be read, as that of a 32-bit program cannot.
    Unreadable,
}

pub(crate) struct FileCall {
    /// Absolute.
    pub(crate) path: PathBuf,
    pub(crate) purpose: Use,
    /// The process itself gave the path so.
    pub(crate) is_absolute: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use {
    /// Asks whether it is there, and what it is.
    Look,
    Read,
    /// The names in a folder are read.
    List,
    /// Starts it as a program.
    Run,
    /// May read it and change it.
    Update,
    /// Discards what it held.
    Overwrite,
}

/// One file that a call names: the argument with its folder's descriptor if any, and the one with its path.
type FileArgument = (Option<usize>, usize);

const PLAIN: FileArgument = (None, 0);
const AT: FileArgument = (Some(0), 1);

#[derive(Clone, Copy)]
enum Effect {
    Always(Use),
    /// The flags of `open` follow the path.
    ByFlags,
}

const LOOK: Effect = Effect::Always(Use::Look);
const RUN: Effect = Effect::Always(Use::Run);
const UPDATE: Effect = Effect::Always(Use::Update);

const CALLS: &[(c_long, &[FileArgument], Effect)] = &[
    (libc::SYS_openat, &[AT], Effect::ByFlags),
    (libc::SYS_openat2, &[AT], UPDATE),
    (libc::SYS_newfstatat, &[AT], LOOK),
    (libc::SYS_statx, &[AT], LOOK),
    (libc::SYS_faccessat, &[AT], LOOK),
    (libc::SYS_faccessat2, &[AT], LOOK),
    (libc::SYS_readlinkat, &[AT], LOOK),
    (libc::SYS_chdir, &[PLAIN], LOOK),
    (libc::SYS_execve, &[PLAIN], RUN),
    (libc::SYS_execveat, &[AT], RUN),
    (libc::SYS_truncate, &[PLAIN], UPDATE),
    (libc::SYS_unlinkat, &[AT], UPDATE),
    (libc::SYS_mkdirat, &[AT], UPDATE),
    (libc::SYS_mknodat, &[AT], UPDATE),
    (libc::SYS_fchmodat, &[AT], UPDATE),
    (libc::SYS_symlinkat, &[(Some(1), 2)], UPDATE),
    (libc::SYS_linkat, &[AT, (Some(2), 3)], UPDATE),
    (libc::SYS_renameat2, &[AT, (Some(2), 3)], UPDATE),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, &[FileArgument], Effect)] = &[
    (libc::SYS_open, &[PLAIN], Effect::ByFlags),
    (libc::SYS_creat, &[PLAIN], Effect::Always(Use::Overwrite)),
    (libc::SYS_stat, &[PLAIN], LOOK),
    (libc::SYS_lstat, &[PLAIN], LOOK),
    (libc::SYS_access, &[PLAIN], LOOK),
    (libc::SYS_readlink, &[PLAIN], LOOK),
    (libc::SYS_unlink, &[PLAIN], UPDATE),
    (libc::SYS_mkdir, &[PLAIN], UPDATE),
    (libc::SYS_rmdir, &[PLAIN], UPDATE),
    (libc::SYS_mknod, &[PLAIN], UPDATE),
    (libc::SYS_chmod, &[PLAIN], UPDATE),
    (libc::SYS_symlink, &[(None, 1)], UPDATE),
    (libc::SYS_link, &[PLAIN, (None, 1)], UPDATE),
    (libc::SYS_rename, &[PLAIN, (None, 1)], UPDATE),
    (libc::SYS_renameat, &[AT, (Some(2), 3)], UPDATE),
];
/// libc does not name `renameat` for every target that has it.
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[(c_long, &[FileArgument], Effect)] = &[(38, &[AT, (Some(2), 3)], UPDATE)];
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const OLDER_CALLS: &[(c_long, &[FileArgument], Effect)] = &[];

/// What the filter tells the tracer about a call of another architecture.
const FOREIGN: u32 = 1;

/// From now on, this process and all that it starts stop for their tracer at each such call.
pub(crate) fn report_file_calls() -> Result<(), seccompiler::Error> {
    let mut rules: BTreeMap<_, _> =
        CALLS.iter().chain(OLDER_CALLS).map(|call| (call.0, Vec::new())).collect();
    // The C library spells `fstat` so, and that names no file.
    let names_a_file = SeccompCmpOp::MaskedEq(libc::AT_EMPTY_PATH as u64);
    let condition = SeccompCondition::new(3, SeccompCmpArgLen::Dword, names_a_file, 0)?;
    rules.extend([libc::SYS_getdents64, libc::SYS_socket, libc::SYS_connect].map(|call| (call, Vec::new())));
    rules.insert(libc::SYS_newfstatat, vec![SeccompRule::new(vec![condition])?]);
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), architecture)?;
    let mut program = BpfProgram::try_from(filter)?;
    // The filter would kill a program of another architecture. Its calls are reported instead.
    let is_return = |code: u16| u32::from(code) == libc::BPF_RET | libc::BPF_K;
    for step in
        program.iter_mut().filter(|step| is_return(step.code) && step.k == libc::SECCOMP_RET_KILL_PROCESS)
    {
        step.k = libc::SECCOMP_RET_TRACE | FOREIGN;
    }
    seccompiler::apply_filter(&program)
}

/// The call at which the process has stopped, once for each file that it names.
pub(super) fn pending(process: ProcessId) -> Option<Vec<SystemCall>> {
    // In `struct ptrace_syscall_info`, the call's number is the fourth word and its arguments follow.
    let info = syscall_info(process)?;
    let (number, arguments) = (info[3] as c_long, &info[4..10]);
    if info[10] as u32 == FOREIGN {
        return None;
    }
    if number == libc::SYS_socket {
        let is_local = [libc::AF_UNIX, libc::AF_NETLINK].contains(&(arguments[0] as c_int));
        return Some(Vec::from_iter((!is_local).then_some(SystemCall::Network)));
    }
    if number == libc::SYS_connect {
        // The C library tries nscd's socket, which is seldom there. A local socket's path follows its family.
        let path = text_at(process, arguments[1] + size_of::<libc::sa_family_t>() as u64)?;
        let is_absent = path.is_absolute() && !path.exists();
        return Some(vec![if is_absent {
            SystemCall::File(FileCall { path, purpose: Use::Look, is_absolute: true })
        } else {
            SystemCall::Network
        }]);
    }
    if number == libc::SYS_getdents64 {
        let path = fs::read_link(format!("/proc/{process}/fd/{}", arguments[0] as c_int)).ok()?;
        return Some(vec![SystemCall::File(FileCall { path, purpose: Use::List, is_absolute: false })]);
    }
    let (_, operands, effect) = CALLS.iter().chain(OLDER_CALLS).find(|call| call.0 == number)?;
    let mut calls = Vec::new();
    for &(folder, path) in operands.iter().filter(|(_, path)| arguments[*path] != 0) {
        let name = text_at(process, arguments[path])?;
        let start = match folder.map(|folder| arguments[folder] as c_int) {
            _ if name.as_os_str().is_empty() => continue,
            _ if name.is_absolute() => PathBuf::new(),
            None | Some(libc::AT_FDCWD) => fs::read_link(format!("/proc/{process}/cwd")).ok()?,
            Some(folder) => fs::read_link(format!("/proc/{process}/fd/{folder}")).ok()?,
        };
        let purpose = match effect {
            Effect::Always(purpose) => *purpose,
            Effect::ByFlags => purpose_of(arguments[path + 1] as c_int),
        };
        let (is_absolute, path) = (name.is_absolute(), start.join(name).components().collect());
        calls.push(SystemCall::File(FileCall { path, purpose, is_absolute }));
    }
    Some(calls)
}

fn purpose_of(flags: c_int) -> Use {
    let has = |flag| flags & flag == flag;
    match flags & libc::O_ACCMODE {
        _ if has(libc::O_PATH) || has(libc::O_TMPFILE) => Use::Look,
        libc::O_RDONLY if !has(libc::O_CREAT) => Use::Read,
        _ if has(libc::O_TRUNC | libc::O_CREAT) && !has(libc::O_EXCL) => Use::Overwrite,
        _ => Use::Update,
    }
}

fn text_at(process: ProcessId, address: u64) -> Option<PathBuf> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    // A read that runs into unmapped memory returns what came before.
    let length = File::open(format!("/proc/{process}/mem")).ok()?.read_at(&mut bytes, address).ok()?;
    Some(Path::new(OsStr::from_bytes(&bytes[..memchr::memchr(0, &bytes[..length])?])).to_owned())
}
