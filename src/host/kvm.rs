//! Whether KVM works for this user.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use nix::libc;

use crate::support::error::{Error, Result};

/// Opens the device and asks it a question, because its permissions alone do not show that it works.
pub(crate) fn open_kvm(device: &Path) -> Result<()> {
    const KVM_GET_API_VERSION: libc::Ioctl = 0xAE00;
    let ask = |file: File| {
        // SAFETY: the descriptor is open, and this request neither reads nor writes memory.
        match unsafe { libc::ioctl(file.as_raw_fd(), KVM_GET_API_VERSION, 0) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    };
    File::options().read(true).write(true).open(device).and_then(ask).map_err(|cause| {
        Error::new(format!("cannot use {}: {cause}", device.display())).remedy(match cause.kind() {
            io::ErrorKind::PermissionDenied => {
                "join its group (`sudo usermod -aG kvm $USER`) and log in again"
            }
            _ => "enable virtualisation and load the kvm module; a container also needs the device passed in",
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writable_file_is_not_kvm() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(open_kvm(file.path()).unwrap_err().message().contains("ioctl"));
    }
}
