//! What the standard library lacks for iterators.

/// `None` if there is no item, or more than one.
pub(crate) fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
