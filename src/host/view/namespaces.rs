//! Gives this process its own mounts, processes and network. It refuses while a second thread runs.

use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::sys::wait::WaitPidFlag;
use nix::unistd::{ForkResult, getegid, geteuid};

use crate::host::process::{reap, require_one_thread, split};

/// Returns in a child that is the first process of the new namespaces. The parent exits with its status.
/// Says whether that took a user namespace, whose privileges [`drop_privileges`] must give up again.
pub(super) fn enter() -> io::Result<bool> {
    // The fork would refuse too, but only after steps that cannot be undone.
    require_one_thread()?;
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let kinds = CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWNET;
    // Root keeps its reach over other users' files only outside a user namespace.
    let in_user_namespace = user != 0 || unshare(kinds).is_err();
    if in_user_namespace {
        unshare(kinds | CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_SLAVE | MsFlags::MS_REC, None::<&str>)?;
    continue_in_child()?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, None::<&str>)?;
    raise_loopback()?;
    Ok(in_user_namespace)
}

/// From here on this process may do no more than the test, and so the test may use its descriptors.
pub(super) fn drop_privileges() -> io::Result<()> {
    if geteuid().is_root() {
        return Ok(());
    }
    const VERSION_3: u32 = 0x2008_0522;
    // The header holds a version and a process, where 0 is this one. Each of the three sets has two words.
    let (mut header, none) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: both arrays have the layout that this version of the call expects.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), none.as_ptr()) })?;
    Ok(())
}

fn continue_in_child() -> io::Result<()> {
    // The child cannot see its parent, so a pipe tells whether that died before the death signal was set.
    let (alive, held) = io::pipe()?;
    match split()? {
        ForkResult::Child => {
            drop(held);
            set_pdeathsig(Signal::SIGKILL)?;
            match poll(&mut [PollFd::new(alive.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)? {
                0 => Ok(()),
                _ => Err(io::ErrorKind::BrokenPipe.into()),
            }
        }
        ForkResult::Parent { child } => {
            let ended = reap(child, WaitPidFlag::empty())?;
            std::process::exit(ended.and_then(|status| status.code()).unwrap_or(1))
        }
    }
}

fn raise_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::empty(), None)?;
    let set = |name: &[u8], request, fill: &dyn Fn(&mut libc::ifreq)| {
        // SAFETY: all zeros is a valid `ifreq`.
        let mut interface: libc::ifreq = unsafe { std::mem::zeroed() };
        interface.ifr_name.iter_mut().zip(name).for_each(|(slot, byte)| *slot = *byte as libc::c_char);
        fill(&mut interface);
        // SAFETY: both requests only read the `ifreq`.
        match unsafe { libc::ioctl(socket.as_raw_fd(), request as libc::Ioctl, &interface) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    set(b"lo", libc::SIOCSIFFLAGS, &|interface| {
        interface.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_MULTICAST) as _
    })?;
    let address = |[a, b, c, d]: [u8; 4]| libc::sockaddr {
        sa_family: libc::AF_INET as _,
        sa_data: [0, 0, a, b, c, d, 0, 0, 0, 0, 0, 0, 0, 0].map(|byte| byte as libc::c_char),
    };
    // Name lookups with `AI_ADDRCONFIG` fail where 127.0.0.1 is the only address.
    set(b"lo:1", libc::SIOCSIFADDR, &|interface| interface.ifr_ifru.ifru_addr = address([127, 0, 0, 2]))?;
    // Guests that share a multicast group need a route to it.
    // SAFETY: all zeros is a valid `rtentry`, and the request only reads it and the name that it points to.
    let added = unsafe {
        let mut route: libc::rtentry = std::mem::zeroed();
        (route.rt_dst, route.rt_genmask) = (address([224, 0, 0, 0]), address([240, 0, 0, 0]));
        (route.rt_flags, route.rt_dev) = (libc::RTF_UP, c"lo".as_ptr().cast_mut());
        libc::ioctl(socket.as_raw_fd(), libc::SIOCADDRT as libc::Ioctl, &route)
    };
    if added == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// The paths of this network namespace's sockets.
pub(super) fn named_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let path = |line: &str| fs::canonicalize(&line[line.find(" /")? + 1..]).ok();
    String::from_utf8_lossy(&table).lines().filter_map(path).collect()
}

/// Whether a process has this socket. It does not notice the question.
pub(super) fn is_live(socket_file: &Path) -> bool {
    // A stream socket refuses a datagram for its type, and a dead one for being dead.
    let connected = UnixDatagram::unbound().and_then(|socket| socket.connect(socket_file));
    !connected.is_err_and(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
}

/// Whether one of the kernel's counters for this network namespace is above zero.
fn has_counted(is_wanted: impl Fn(&str) -> bool) -> bool {
    let [version_4, version_6] =
        ["/proc/net/snmp", "/proc/net/snmp6"].map(|file| fs::read_to_string(file).unwrap_or_default());
    // The first file has a line of names above each line of numbers, and the second has both on one line.
    let lines = Vec::from_iter(version_4.lines());
    let tables = lines.chunks_exact(2).flat_map(|pair| pair[0].split(' ').zip(pair[1].split(' ')));
    let mut counters = tables.chain(version_6.lines().filter_map(|line| line.split_once(' ')));
    counters.any(|(name, count)| count.trim() != "0" && is_wanted(name))
}

/// Whether anything in this network namespace has tried to reach a host that it has no route to. A lookup through
/// a resolver on the loopback address shows as a datagram that no one took.
pub(super) fn reached_outside() -> bool {
    let is_local_resolver = |line: &str| line.starts_with("nameserver") && line.contains(" 127.");
    has_counted(|name| match name {
        "OutNoRoutes" | "Ip6OutNoRoutes" => true,
        "NoPorts" => {
            fs::read_to_string("/etc/resolv.conf").is_ok_and(|text| text.lines().any(is_local_resolver))
        }
        _ => false,
    })
}

pub(super) fn called_a_closed_port() -> bool {
    has_counted(|name| matches!(name, "AttemptFails" | "NoPorts" | "Udp6NoPorts"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_namespace_is_entered_beside_a_second_thread() {
        let attempt = || {
            let mounts = || fs::read_link("/proc/thread-self/ns/mnt").unwrap();
            let before = mounts();
            assert_eq!(enter().unwrap_err().to_string(), "a second thread is running");
            assert_eq!(mounts(), before);
        };
        std::thread::spawn(attempt).join().unwrap();
    }
}
