//! Paths within a source.

/// `relative` joined to `base` by its text alone; `None` if it climbs out.
pub fn joined(base: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in base.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
