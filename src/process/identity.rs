//! Names this process so that a later one on the same machine can tell that it has ended.

use std::fs;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

pub fn host() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// The same for exactly those processes that see one another's ids.
fn locality() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {} {}", host(), boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

pub fn own_mark() -> String {
    locality().map(|here| format!("{here} {}", std::process::id())).unwrap_or_default()
}

/// False if that cannot be known.
pub fn has_ended(mark: &str) -> bool {
    let pid = mark.rsplit_once(' ').filter(|(there, _)| locality().as_deref() == Some(there));
    let Some(pid) = pid.and_then(|(_, pid)| pid.parse::<u32>().ok()) else { return false };
    let is_zombie = |stat: String| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z'));
    i32::try_from(pid).ok().and_then(Pid::from_raw).is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
        || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(is_zombie)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_of_this_machine_is_known_to_have_ended() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        assert!(has_ended(&format!("{} {}", locality().unwrap(), child.id())));
        assert!(!has_ended(&format!("elsewhere {}", child.id())));
        assert!(!has_ended(&own_mark()) && !has_ended(""));
    }
}
