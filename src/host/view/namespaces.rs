//! Gives this process its own mounts, processes and network. It must not have started a thread yet.

use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{self as system, Pid, Signal, WaitOptions};
use rustix::thread::{CapabilitySet, CapabilitySets, UnshareFlags, set_capabilities, unshare_unsafe};

/// Returns in a child that is the first process of the new namespaces. The parent exits with its status.
/// Says whether that took a user namespace, whose privileges [`drop_privileges`] must give up again.
pub(super) fn enter() -> io::Result<bool> {
    let (user, group) = (system::geteuid().as_raw(), system::getegid().as_raw());
    let kinds = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWNET;
    // SAFETY: the table of descriptors, which is what makes this call unsafe, is not among the flags.
    let unshare = |flags| unsafe { unshare_unsafe(flags) };
    // Root keeps its reach over other users' files only outside a user namespace.
    let in_user_namespace = user != 0 || unshare(kinds).is_err();
    if in_user_namespace {
        unshare(kinds | UnshareFlags::NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    continue_in_child()?;
    mount("proc", "/proc", "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)?;
    raise_loopback()?;
    Ok(in_user_namespace)
}

/// From here on this process may do no more than the test, and so the test may use its descriptors.
pub(super) fn drop_privileges() -> io::Result<()> {
    if system::geteuid().is_root() {
        return Ok(());
    }
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

fn continue_in_child() -> io::Result<()> {
    // The child cannot see its parent, so a pipe tells whether that died before the death signal was set.
    let (alive, held) = io::pipe()?;
    // SAFETY: this process has one thread, so the child may go on as if nothing had happened.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        0 => {
            drop(held);
            system::set_parent_process_death_signal(Some(Signal::KILL))?;
            let mut watched = [rustix::event::PollFd::new(&alive, rustix::event::PollFlags::IN)];
            match rustix::event::poll(&mut watched, Some(&Default::default()))? {
                0 => Ok(()),
                _ => Err(io::ErrorKind::BrokenPipe.into()),
            }
        }
        child => {
            let ended = system::waitpid(Pid::from_raw(child), WaitOptions::empty())?;
            std::process::exit(ended.and_then(|(_, status)| status.exit_status()).unwrap_or(1))
        }
    }
}

fn raise_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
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
