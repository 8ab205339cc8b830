//! Registry → build.ninja.
