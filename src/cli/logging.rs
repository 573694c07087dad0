//! The daemon's log, on standard error.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use super::settings::{LogFormat, LogLevel};

pub fn start(format: LogFormat, level: LogLevel) {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Only our own lines: libraries log whole replies, which are not masked.
    let ours = tracing_subscriber::registry().with(Targets::new().with_target("moorline", level));
    let lines = fmt::layer().with_writer(io::stderr).with_target(false);
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    match format {
        LogFormat::Text => ours.with(lines.with_ansi(colour)).init(),
        LogFormat::Json => ours.with(lines.json().flatten_event(true)).init(),
    }
}
