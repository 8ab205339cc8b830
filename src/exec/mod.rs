//! What each edge does, and process supervision.
