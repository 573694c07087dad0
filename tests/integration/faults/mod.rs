//! Seeded faults against the running daemon.
