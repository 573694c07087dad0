//! Has the linker pack the binary's relocations. Unpacked, they take 1.4 MB that the loader reads once and that stay resident.

use std::{env, process::Command};

/// The first glibc whose loader reads them.
const PACKED_SINCE: (u32, u32) = (2, 36);

fn host_glibc() -> Option<(u32, u32)> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let mut numbers = str::from_utf8(&output.stdout).ok()?.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Another target's glibc is not known here.
    if env::var_os("HOST") == env::var_os("TARGET") && host_glibc() >= Some(PACKED_SINCE) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}
