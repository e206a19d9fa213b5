//! Tables as kubectl prints them.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::plain;
use super::style::BOLD;

/// Rows under a heading, in columns.
pub fn table(heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let heading = heading.iter().map(ToString::to_string).collect();
    let cleaned = rows.into_iter().map(|row| row.iter().map(|cell| plain(cell)).collect());
    let rows: Vec<Vec<String>> = std::iter::once(heading).chain(cleaned).collect();
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default()
    };
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |(number, row): (usize, &Vec<String>)| {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
        let cells = cells.trim_end();
        if number == 0 { format!("{BOLD}{cells}{BOLD:#}\n") } else { format!("{cells}\n") }
    };
    rows.iter().enumerate().map(line).collect()
}

/// Formats an age in the largest unit that fits into it at least twice, such as `90m` or `2h`.
pub fn age(since: Option<&Time>, now: Timestamp) -> String {
    let Some(Time(since)) = since else { return String::new() };
    let seconds = now.duration_since(*since).as_secs().max(0);
    let unit =
        [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(unit, _)| seconds >= 2 * unit);
    let (unit, letter) = unit.unwrap_or((1, 's'));
    format!("{}{letter}", seconds / unit)
}

/// A revision with eight digits of its hash.
pub fn short_revision(revision: &str) -> String {
    match revision.rsplit_once(':') {
        Some((name, hash)) => format!("{name}:{hash:.8}"),
        None => revision.into(),
    }
}
