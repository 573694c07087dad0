//! Fetching as a GitHub App.
