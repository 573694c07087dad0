//! `moorline install`, and uninstalling.
