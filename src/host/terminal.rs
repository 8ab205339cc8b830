//! The modes of the terminal on standard input.

use std::io;

use nix::libc;
use nix::sys::termios::{
    ControlFlags, InputFlags, LocalFlags, OutputFlags, SetArg, Termios, tcgetattr, tcsetattr,
};

pub(crate) fn modes() -> io::Result<Termios> {
    let mut modes = tcgetattr(io::stdin())?;
    // nix drops the flags that it has no name for, and setting the modes would then clear them.
    let whole = libc::termios::from(modes.clone());
    modes.input_flags = InputFlags::from_bits_retain(whole.c_iflag);
    modes.output_flags = OutputFlags::from_bits_retain(whole.c_oflag);
    modes.control_flags = ControlFlags::from_bits_retain(whole.c_cflag);
    modes.local_flags = LocalFlags::from_bits_retain(whole.c_lflag);
    Ok(modes)
}

pub(crate) fn set_modes(modes: &Termios) -> io::Result<()> {
    Ok(tcsetattr(io::stdin(), SetArg::TCSANOW, modes)?)
}
