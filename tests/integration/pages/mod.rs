//! The pages.

mod access;
mod browser;
mod sign_in;
