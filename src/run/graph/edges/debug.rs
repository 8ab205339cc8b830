//! Runs one test in the foreground, for `bootproof debug`.
//!
//! A proof runs in a copy of the project, because gdb must reach its port from outside. A script keeps its usual view,
//! where its stand-ins are met by any path.

use std::io::{self, Write};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::Signal;
use nix::sys::wait::WaitPidFlag;
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::host::process::{TICK, family, pid_of, reap, spawn_dependent, this_program};
use crate::host::terminal;
use crate::host::view::Scratch;
use crate::run::execute::attempt::expected;
use crate::run::execute::complete::complete;
use crate::run::execute::keeper;
use crate::run::execute::plan::AttemptPlan;
use crate::run::graph::follow::Growing;
use crate::run::machine::GdbStub;
use crate::run::record::{REPORT_FILE, Record};
use crate::run::reuse::Reuse;
use crate::run::test::{Foundation, Guard, Placement, Test, attempt_folder, locks};
use crate::support::error::{Context, Result};
use crate::support::folders::{empty_folder, read_json, remove, write_json};
use crate::support::output::note;
use crate::support::text::printable;

const STUB_FILE: &str = "gdb-stub.json";

/// In a process of its own.
pub(super) fn keep(test: &Test) -> Result<()> {
    let placement = if test.job.proof().is_some() { Placement::copy(Guard::None) } else { test.placement() };
    let (foundation, expected) = (&Foundation::default(), expected(test));
    keeper::keep(
        test,
        1,
        &AttemptPlan {
            placement,
            is_alone: true,
            foundation,
            expected,
            reuse: Reuse::Off,
            scrutiny: Default::default(),
            circumstances: None,
            parts: Vec::new(),
            checkpoints: None,
            gdb: Some(read_json(&test.file(STUB_FILE))?),
        },
    )
}

/// `None` if the user has ended it. `boot` counts a script's boots from 1.
pub(crate) fn debug(test: &Test, boot: usize) -> Result<Option<Record>> {
    let _lock = locks::job(test)?;
    let folder = test.file(&attempt_folder(1));
    let name = printable(&test.job.target);
    let stub = if test.job.proof().is_some() {
        let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
        note!("Making {name} in a copy of the project.");
        GdbStub::Port(free.context(|| "cannot find a free port".into())?.port())
    } else {
        note!("Running {name} up to its boot {boot}.");
        GdbStub::Socket { boot }
    };
    write_json(&test.file(STUB_FILE), &stub)?;
    empty_folder(&folder)?;
    let scratch = Scratch::of(&test.graph.project)?;

    let modes = terminal::modes();
    let was_interrupted =
        start(test).and_then(|(keeper, signal)| show(keeper, &signal, Growing::in_folder(folder.clone())));
    family::signal(&family::descendants(), Signal::SIGKILL);
    // QEMU leaves the terminal raw if it is killed.
    let _ = modes.and_then(|modes| terminal::set_modes(&modes));
    remove(&keeper::room(test)?)?;
    scratch.tidy();
    if was_interrupted? {
        return Ok(None);
    }
    let mut record = read_json(&folder.join(REPORT_FILE))?;
    complete(&mut record, test, expected(test).as_ref(), &folder).map(|()| Some(record))
}

/// Also returns a flag that says whether we have been told to end.
fn start(test: &Test) -> Result<(Pid, Arc<AtomicBool>)> {
    let cannot_start = || "cannot start the boot".into();
    set_child_subreaper(true).map_err(io::Error::from).context(cannot_start)?;
    let mut command = Command::new(this_program()?);
    command.args(["edge", "debug", &test.graph.name, &test.slug]).args(test.graph.work_flag());
    let keeper = pid_of(&spawn_dependent(&mut command).context(cannot_start)?);
    let is_told = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&is_told)).context(cannot_start)?;
    }
    Ok((keeper, is_told))
}

/// Shows the guest's output until the keeper ends. Says whether a signal ended the wait.
fn show(keeper: Pid, is_told: &AtomicBool, mut logs: Growing) -> Result<bool> {
    loop {
        let ended = reap(keeper, WaitPidFlag::WNOHANG);
        let ended = ended.context(|| "cannot wait for the boot".into())?;
        // Ctrl-C may end the keeper before our own handler has run.
        let was_told =
            is_told.load(Ordering::SeqCst) || ended.is_some_and(|status| status.signal() == Some(SIGINT));
        // A reader that has gone away is no reason to end the boot.
        let _ = io::stdout().write_all(&logs.news(false).concat()).and_then(|()| io::stdout().flush());
        if ended.is_some() || was_told {
            return Ok(was_told);
        }
        std::thread::sleep(TICK);
    }
}
