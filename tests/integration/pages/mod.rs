//! The pages.

mod access;
mod browser;
