//! With no setting changed, nothing is lost, leaked or silently wrong.

mod data;
mod rights;
mod wrong;
