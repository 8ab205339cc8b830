//! A locale of the C library.

use std::ffi::CString;
use std::ptr;

use crate::support::error::{Error, Result};

pub(super) struct Locale(libc::locale_t);

impl Locale {
    pub(super) fn load(name: &str) -> Result<Self> {
        // SAFETY: the name outlives the call.
        let load =
            |name: CString| unsafe { libc::newlocale(libc::LC_ALL_MASK, name.as_ptr(), ptr::null_mut()) };
        let locale = CString::new(name).ok().filter(|name| !name.is_empty()).map(load);
        locale.filter(|locale| !locale.is_null()).map(Self).ok_or_else(|| {
            Error::new(format!("this host has no locale `{name}` to run grep under"))
                .remedy("install it, or set `locale` in bootproof.toml to one that `locale -a` lists")
        })
    }

    /// Makes it this thread's locale for one call.
    pub(super) fn during<T>(&self, call: impl FnOnce() -> T) -> T {
        // SAFETY: the locale is valid, and is out of use again before it can be freed.
        let previous = unsafe { libc::uselocale(self.0) };
        let result = call();
        // SAFETY: `uselocale` returned it.
        unsafe { libc::uselocale(previous) };
        result
    }
}

impl Drop for Locale {
    fn drop(&mut self) {
        // SAFETY: it came from `newlocale`, and no thread is using it.
        unsafe { libc::freelocale(self.0) }
    }
}
