//! Reading bytes as text, and making any text fit where it is put.

/// The error for bytes that are not valid text. Its message is meant to follow the name of a file or a value,
/// and quotes none of the content.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("is not UTF-8 text (line {line}). Save it as UTF-8")]
pub struct NotText {
    /// The first line that is not.
    pub line: usize,
}

/// The text of a user's file or value: UTF-8, or UTF-16 with a byte-order mark. The mark is dropped.
pub fn decode(bytes: &[u8]) -> Result<String, NotText> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            Err(NotText { line: before.matches('\n').count() + 1 })
        }
    }
}

/// One line with no character that a terminal would act on, or that hides or reorders text. Each
/// becomes its escape in JSON, such as `\u202e`, so JSON stays the same JSON.
pub fn printable(line: &str) -> String {
    let mut text = String::with_capacity(line.len());
    for c in line.chars() {
        match c {
            '\n' => text += "\\n",
            '\r' => text += "\\r",
            c if is_invisible(c) => c
                .encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| text += &format!("\\u{unit:04x}")),
            c => text.push(c),
        }
    }
    text
}

/// Applies `printable` to each line of a text, and keeps the line breaks.
pub fn printable_lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(printable)).join("\n")
}

/// Controls other than a tab, and Unicode's characters that take no room or set the direction.
fn is_invisible(c: char) -> bool {
    (c.is_control() && c != '\t')
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}'
            | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// At most `bytes` of the text, marked if it was cut. Mask first: a cut secret is not recognised.
pub(crate) fn shortened(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
    text
}

/// One word for a shell.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_dropped_and_bad_bytes_are_refused_by_line() {
        let utf16 = Vec::from_iter("\u{feff}Zürich".encode_utf16().flat_map(u16::to_be_bytes));
        for bytes in ["Zürich".as_bytes(), "\u{feff}Zürich".as_bytes(), &utf16] {
            assert_eq!(decode(bytes).unwrap(), "Zürich");
        }
        assert_eq!(decode(b"a\nZ\xfcrich"), Err(NotText { line: 2 }));
    }
}
