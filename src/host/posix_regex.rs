//! The C library's extended regular expressions, and the locales that they are read under.

use std::ffi::{CStr, CString};
use std::ops::Range;
use std::ptr;

use nix::libc;

use crate::support::error::{Error, Result};

pub(crate) struct PosixRegex {
    /// It is boxed because C does not promise that it can be moved.
    regex: Box<libc::regex_t>,
    locale: Locale,
}

impl PosixRegex {
    /// `None` if the C library rejects the expression.
    pub(crate) fn new(expression: &str, locale: Locale) -> Option<Self> {
        let (text, mut regex) = (CString::new(expression).ok()?, Box::<libc::regex_t>::new_uninit());
        // SAFETY: both pointers are valid for the call.
        let compile = || unsafe { libc::regcomp(regex.as_mut_ptr(), text.as_ptr(), libc::REG_EXTENDED) };
        let status = locale.during(compile);
        // SAFETY: `regcomp` succeeded, so it has filled the value in.
        (status == 0).then(|| Self { regex: unsafe { regex.assume_init() }, locale })
    }

    /// The first match from byte `from` on, and its first group. That is empty if it took no part.
    pub(crate) fn find(&self, line: &CStr, from: usize) -> Option<[Range<usize>; 2]> {
        let rest = line.to_bytes_with_nul().get(from..).filter(|rest| !rest.is_empty())?;
        let mut groups = [libc::regmatch_t { rm_so: -1, rm_eo: -1 }; 2];
        let flags = if from == 0 { 0 } else { libc::REG_NOTBOL };
        // SAFETY: the expression is compiled, the text ends in a NUL, and `groups` has the length that is given.
        let search = || unsafe {
            libc::regexec(&*self.regex, rest.as_ptr().cast(), groups.len(), groups.as_mut_ptr(), flags)
        };
        let at = |offset| from + usize::try_from(offset).unwrap_or(0);
        (self.locale.during(search) == 0).then(|| groups.map(|group| at(group.rm_so)..at(group.rm_eo)))
    }
}

impl Drop for PosixRegex {
    fn drop(&mut self) {
        // SAFETY: the expression is compiled, and is never used again.
        unsafe { libc::regfree(&mut *self.regex) }
    }
}

pub(crate) struct Locale(libc::locale_t);

impl Locale {
    pub(crate) fn load(name: &str) -> Result<Self> {
        let load = |name: CString| {
            // SAFETY: the name outlives the call.
            unsafe { libc::newlocale(libc::LC_ALL_MASK, name.as_ptr(), ptr::null_mut()) }
        };
        let locale = CString::new(name).ok().filter(|name| !name.is_empty()).map(load);
        locale.filter(|locale| !locale.is_null()).map(Self).ok_or_else(|| {
            Error::new(format!("this host has no locale `{name}` to run grep under"))
                .remedy("install it, or set `locale` in bootproof.toml to one that `locale -a` lists")
        })
    }

    /// Makes it this thread's locale for one call.
    fn during<T>(&self, call: impl FnOnce() -> T) -> T {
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
