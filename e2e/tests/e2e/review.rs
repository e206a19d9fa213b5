//! What a diff says of a Stack's plan, beside what the engine says.

mod aws;
mod generated;
mod runs;
mod words;

use crate::harness::Local;

/// The part of a diff that is about this address.
#[track_caller]
fn part<'a>(diff: &'a str, address: &str) -> &'a str {
    let is_it = |part: &&str| {
        part.trim_start().lines().next().unwrap_or_default().contains(&format!(" {address} "))
    };
    diff.split("\n\n").find(is_it).unwrap_or_else(|| panic!("{address} is not in:\n{diff}")).trim()
}
