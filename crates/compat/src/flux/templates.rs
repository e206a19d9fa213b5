//! Turning the Go templates in a spec into Furrow's own.
//!
//! An action is a chain of fields, `${{ .a.b }}`, or `index` over such chains.

/// The text with `${a.b}` for each action, whose first name goes through `rename`.
pub(super) fn convert(mut text: &str, rename: &dyn Fn(&str) -> String) -> Result<String, String> {
    let (mut converted, plain) = (String::new(), |text: &str| text.replace("${", "$${"));
    while let Some((before, after)) = text.split_once("${{") {
        let (action, rest) = after.split_once("}}").ok_or("has a ${{ with no }}")?;
        let before = if action.starts_with("- ") { before.trim_end() } else { before };
        let words = words(action);
        let steps = path(&mut words.iter().copied(), 0).filter(|steps| !steps.is_empty());
        // A `$` before ours would make it plain text.
        let steps = steps.filter(|_| !before.ends_with('$')).ok_or_else(|| {
            format!("has ${{{{{action}}}}}, and only fields and index are supported in a template")
        })?;
        let others = steps[1..].iter().map(|step| format!(".{step}")).collect::<String>();
        converted += &format!("{}${{{}{others}}}", plain(before), rename(steps[0]));
        text = if action.ends_with(" -") { rest.trim_start() } else { rest };
    }
    Ok(converted + &plain(text))
}

/// Converts a webhook's test expression. For the form `${{ eq FIELD VALUE }}`, it also returns the expected value.
pub(super) fn test(text: &str) -> Result<(String, Option<String>), String> {
    let action = text.trim().strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}"));
    if let ["eq", operand @ .., value] = &words(action.unwrap_or_default())[..]
        && !value.starts_with(['.', ')'])
        && let Some(steps) = path(&mut operand.iter().copied(), 0).filter(|steps| !steps.is_empty())
    {
        return Ok((format!("${{{}}}", steps.join(".")), Some(value.trim_matches('"').into())));
    }
    Ok((convert(text, &str::to_owned)?, None))
}

/// Brackets, quoted text and words.
fn words(action: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), action.trim());
    while !rest.is_empty() {
        let end = match rest.as_bytes()[0] {
            b'(' | b')' => 1,
            b'"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
            _ => rest.find(|c: char| c.is_whitespace() || "()".contains(c)).unwrap_or(rest.len()),
        };
        words.extend(Some(&rest[..end]).filter(|word| *word != "-"));
        rest = rest[end..].trim_start();
    }
    words
}

/// Reads up to the end, or to the bracket that closes this `depth`.
fn path<'a>(words: &mut impl Iterator<Item = &'a str>, depth: usize) -> Option<Vec<&'a str>> {
    let (mut steps, mut indexes, mut has_operand, mut closed) = (Vec::new(), false, false, false);
    while let Some(word) = words.next() {
        match word {
            ")" => return (depth > 0).then_some(steps),
            "index" if !has_operand && !indexes => indexes = true,
            "(" if !has_operand && depth < 16 => steps = path(words, depth + 1)?,
            _ if word.starts_with('.') && (!has_operand || closed) => {
                steps.extend(word.split('.').filter(|step| !step.is_empty()))
            }
            _ if indexes
                && has_operand
                && (word.starts_with('"') || word.parse::<u32>().is_ok()) =>
            {
                steps.push(word.trim_matches('"'))
            }
            _ => return None,
        }
        (has_operand, closed) = (has_operand || word != "index", word == "(");
    }
    let is_plain = |step: &&str| step.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    (depth == 0 && steps.iter().all(is_plain)).then_some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_and_index_are_converted_and_other_text_stays_text() {
        let converted = |text| convert(text, &str::to_uppercase);
        assert_eq!(
            converted("${a} ${{ .db.host }}:${{.port}}").unwrap(),
            "$${a} ${DB.host}:${PORT}"
        );
        assert_eq!(
            converted("é ${{- (index (index .v 0).all 1).why -}} !").unwrap(),
            "é${V.0.all.1.why}!"
        );
        assert_eq!(converted(r#"${{ index .net "vpc-id" }}"#).unwrap(), "${NET.vpc-id}");
        for text in [
            "${{ .a",
            "${{ . }}",
            "${{ .a | len }}",
            "${{ range .a }}",
            r#"${{ index .a "b.c" }}"#,
            "${{ (.a }}",
            "${{ .a .b }}",
        ] {
            assert!(converted(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_test_may_compare_a_field() {
        assert_eq!(test("${{ .passed }}").unwrap(), ("${passed}".into(), None));
        assert_eq!(
            test(r#"${{ eq .a.b "all good" }}"#).unwrap(),
            ("${a.b}".into(), Some("all good".into()))
        );
        assert!(test("${{ eq .a .b }}").is_err());
    }
}
