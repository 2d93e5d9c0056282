//! The directory, and what is worked out from it.
