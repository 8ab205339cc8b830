//! Passes open files over a socket, and asks a pipe how much it holds.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

const MOST_AT_ONCE: usize = 4;

/// Returns how many of the bytes went with the descriptors.
pub(crate) fn send(socket: &UnixStream, bytes: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<usize> {
    let numbers = Vec::from_iter(descriptors.iter().map(AsRawFd::as_raw_fd));
    let beside = [ControlMessage::ScmRights(&numbers)];
    Ok(sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(bytes)], &beside, MsgFlags::MSG_NOSIGNAL, None)?)
}

/// Reads into `bytes`, and returns the descriptors that came with them. No program that we start inherits those.
pub(crate) fn receive(socket: &UnixStream, bytes: &mut [u8]) -> io::Result<Vec<OwnedFd>> {
    let (mut space, mut buffers) = (nix::cmsg_space!([RawFd; MOST_AT_ONCE]), [IoSliceMut::new(bytes)]);
    loop {
        let message = match recvmsg::<()>(
            socket.as_raw_fd(),
            &mut buffers,
            Some(&mut space),
            MsgFlags::MSG_CMSG_CLOEXEC,
        ) {
            Err(Errno::EINTR) => continue,
            message => message?,
        };
        let numbers = message.cmsgs()?.flat_map(|beside| match beside {
            ControlMessageOwned::ScmRights(numbers) => numbers,
            _ => Vec::new(),
        });
        // SAFETY: the kernel has just opened each of them for us, so nothing else owns it.
        return Ok(numbers.map(|number| unsafe { OwnedFd::from_raw_fd(number) }).collect());
    }
}

pub(crate) fn has_unread_bytes(pipe: BorrowedFd<'_>) -> bool {
    let mut count: libc::c_int = 0;
    // SAFETY: this request writes one `int`.
    unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &raw mut count) == 0 && count > 0 }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsFd;

    use nix::fcntl::{FcntlArg, fcntl};

    use super::*;

    #[test]
    fn a_pipe_arrives_with_what_it_holds_and_closes_on_exec() {
        let ((ours, theirs), (reader, mut writer)) = (UnixStream::pair().unwrap(), io::pipe().unwrap());
        assert!(!has_unread_bytes(reader.as_fd()));
        writer.write_all(b"x").unwrap();
        for count in [0, MOST_AT_ONCE] {
            assert_eq!(send(&ours, b"a", &vec![reader.as_fd(); count]).unwrap(), 1);
            let mut byte = [0];
            let received = receive(&theirs, &mut byte).unwrap();
            assert_eq!((&byte, received.len()), (b"a", count));
            for pipe in received {
                assert!(has_unread_bytes(pipe.as_fd()));
                assert_eq!(fcntl(&pipe, FcntlArg::F_GETFD), Ok(libc::FD_CLOEXEC));
            }
        }
    }
}
