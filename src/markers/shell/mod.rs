//! Tells from the kernel log what each command that was typed at a guest's shell printed.

mod command;
mod echo;
mod messages;
mod transcript;

pub(crate) use command::{STATUS_QUERY, ShellCommand, status_answer};
pub(crate) use messages::split_message;
pub(crate) use transcript::{Exchange, PromptSighting, ShellTranscript};
