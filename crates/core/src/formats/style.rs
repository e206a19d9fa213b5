//! The colours, by what they mean.

use anstyle::{AnsiColor, Style};

/// What is made, or has gone well.
pub const GOOD: Style = AnsiColor::Green.on_default();
/// What changes, and warnings.
pub const CHANGED: Style = AnsiColor::Yellow.on_default();
/// What is deleted, or has failed.
pub const BAD: Style = AnsiColor::Red.on_default();
/// What changes no resource.
pub const NOTE: Style = AnsiColor::Cyan.on_default();
/// Names and headings.
pub const BOLD: Style = Style::new().bold();
/// What matters least.
pub const DIM: Style = Style::new().dimmed();
