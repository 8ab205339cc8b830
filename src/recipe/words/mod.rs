//! Expands a command's words and applies its redirections. Nothing here runs a command.

pub(super) mod arithmetic;
pub(super) mod captures;
pub(super) mod expand;
pub(super) mod field;
pub(super) mod redirect;
