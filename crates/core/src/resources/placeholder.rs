//! Reading the placeholders in a definition's text. `$\{` stands for `${`.

use super::Descriptor;

/// What `${context.…}` may end in.
pub const CONTEXT: [&str; 8] =
    ["org.id", "app.id", "env.id", "env.type", "res.id", "res.type", "res.class", "res.guresid"];
const MAX_STEPS: usize = 64;

/// A piece of text.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// It stands for itself.
    Text(String),
    /// It stands for a value.
    Placeholder(Placeholder),
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Placeholder {
    /// One of [`CONTEXT`].
    Context(&'static str),
    /// The parameters, or a part of them.
    Param(Vec<String>),
    /// The outputs of resources, or a part of them.
    Output {
        /// Whose.
        of: Selector,
        /// Whether the secret ones are left out.
        plain: bool,
        /// Which part.
        path: Vec<String>,
    },
}

/// One resource or, with steps, a list of those that are found from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    /// The resource.
    pub start: Descriptor,
    /// Where to go from there, and to which resources.
    pub steps: Vec<(Toward, Descriptor)>,
}

/// A direction in the graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Toward {
    /// `>`: to what a resource depends on.
    Dependencies,
    /// `<`: to what depends on it.
    Dependants,
}

/// Splits a text into literals and placeholders. The error is a phrase with no subject, which the caller
/// completes.
pub fn parse(mut text: &str) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    let literal = |text: &str| (!text.is_empty()).then(|| Part::Text(text.replace("$\\{", "${")));
    while let Some((before, after)) = text.split_once("${") {
        let shown = || {
            format!(
                "${{{:.80}",
                after.split_inclusive(['}', '\n']).next().unwrap_or_default().trim_end()
            )
        };
        let read = steps(after.trim_start_matches(' '))
            .and_then(|(steps, rest)| Ok((placeholder(&steps)?, rest)));
        let (placeholder, rest) =
            read.map_err(|why| format!("has the placeholder {}, which {why}", shown()))?;
        parts.extend(literal(before).into_iter().chain([Part::Placeholder(placeholder)]));
        text = rest;
    }
    parts.extend(literal(text));
    Ok(parts)
}

/// The steps up to the closing brace, and the text after that.
fn steps(mut text: &str) -> Result<(Vec<&str>, &str), String> {
    let (mut steps, malformed) =
        (Vec::new(), || "is malformed. Write $\\{ for the text ${".to_owned());
    while steps.len() < MAX_STEPS {
        if let Some(rest) = text.trim_start_matches(' ').strip_prefix('}') {
            return Ok((steps, rest));
        }
        let (step, rest) = match text.strip_prefix('[') {
            Some(inside) => {
                let quote = ["'", "\""]
                    .into_iter()
                    .find(|quote| inside.starts_with(quote))
                    .unwrap_or_default();
                let found = inside[quote.len()..].split_once(&format!("{quote}]"));
                found
                    .filter(|(step, _)| !quote.is_empty() || step.parse::<usize>().is_ok())
                    .ok_or_else(malformed)?
            }
            None => {
                let name = if steps.is_empty() { Some(text) } else { text.strip_prefix('.') }
                    .ok_or_else(malformed)?;
                name.split_at(
                    name.find(|c: char| c.is_whitespace() || ".[]{}'\"$".contains(c))
                        .ok_or("has no }")?,
                )
            }
        };
        if step.is_empty() {
            return Err(malformed());
        }
        steps.push(step);
        text = rest;
    }
    Err(format!("has {MAX_STEPS} steps or more"))
}

fn placeholder(steps: &[&str]) -> Result<Placeholder, String> {
    let owned = |path: &[&str]| path.iter().map(|step| step.to_string()).collect();
    match steps {
        ["context", rest @ ..] => {
            let found = CONTEXT.into_iter().find(|known| *known == rest.join("."));
            found.map(Placeholder::Context).ok_or(format!("is not in the context. That has {}", CONTEXT.join(", ")))
        }
        ["params", path @ ..] => Ok(Placeholder::Param(owned(path))),
        ["resources", of, ending @ ("outputs" | "values"), path @ ..] => {
            Ok(Placeholder::Output { of: Selector::parse(of)?, plain: *ending == "values", path: owned(path) })
        }
        ["resources", ..] => Err("must have outputs or values after the resource. Write a resource with a dot as resources['TYPE.CLASS']".into()),
        _ => Err("does not start with context, params or resources. Write $\\{ for the text ${".into()),
    }
}

impl Selector {
    /// Parses a selector. The error is a phrase with no subject, which the caller completes.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut descriptors = text.split(['<', '>']).map(Descriptor::parse);
        let start = descriptors.next().unwrap_or_else(|| Descriptor::parse(text))?;
        let toward = text
            .matches(['<', '>'])
            .map(|sign| if sign == ">" { Toward::Dependencies } else { Toward::Dependants });
        let steps = toward.zip(descriptors).map(|(toward, to)| Ok((toward, to?)));
        Ok(Self { start, steps: steps.collect::<Result<_, String>>()? })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn escaped(text: &str) -> String {
        text.replace("${", "$\\{")
    }

    #[test]
    fn each_mistake_is_named_with_its_placeholder() {
        for (text, why) in [
            ("a ${context.app.id", "has no }"),
            ("${}", "does not start with"),
            ("${var.name}", "${var.name}, which does not start with"),
            ("${context.app.name}", "not in the context"),
            ("${resources.s3.admin.outputs.a}", "resources['TYPE.CLASS']"),
            ("${resources['s3].outputs.a}", "malformed"),
            ("${resources['s3#a b'].outputs.a}", "not TYPE"),
            ("${resources.s3>.outputs.a}", "not TYPE"),
            ("${params..a}", "malformed"),
            (&format!("${{params{}}}", ".a".repeat(100)), "64 steps"),
        ] {
            assert!(parse(text).is_err_and(|said| said.contains(why)), "{text}: {:?}", parse(text));
        }
    }

    #[test]
    fn a_placeholder_is_found_inside_escaped_text() {
        let text = |text: &str| Part::Text(text.into());
        let inner = Part::Placeholder(Placeholder::Context("app.id"));
        assert_eq!(
            parse(r#"$\{upper("${ context.app.id }")}"#).unwrap(),
            [text("${upper(\""), inner, text("\")}")]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 512, ..Default::default() })]

        #[test]
        fn no_text_makes_it_panic(text in r#"(\$\{|\$\\\{|resources|params|outputs|[.\[\]'"{}$#<>é 0a]){0,16}"#) {
            let _ = parse(&text);
        }

        #[test]
        fn escaped_text_reads_as_itself(text in "[$a{}é. ]{1,16}") {
            prop_assert_eq!(parse(&escaped(&text)).unwrap(), [Part::Text(text)]);
        }

        #[test]
        fn a_reference_reads_as_it_was_written_in_any_spelling(
            (before, after) in ("[$a{}é]{1,6}", "[$a{}é]{1,6}"),
            (kind, class, id) in ("[a-z][a-z0-9-]{0,5}", proptest::option::of("[a-z]{1,4}"), proptest::option::of("[a-z][a-z.]{0,5}")),
            toward in proptest::collection::vec(prop_oneof![Just(Toward::Dependants), Just(Toward::Dependencies)], 0..3),
            path in proptest::collection::vec("[a-z_.}$ ]{1,5}", 0..4),
            quote in prop_oneof![Just(""), Just("'"), Just("\"")],
        ) {
            let start = Descriptor { kind, class, id };
            let step = |text: &str| match quote {
                "" if !text.contains(['.', '}', '$', ' ']) => format!(".{text}"),
                "" => format!("['{text}']"),
                _ => format!("[{quote}{text}{quote}]"),
            };
            let sign = |toward: &Toward| format!("{}{start}", if *toward == Toward::Dependants { '<' } else { '>' });
            let selector = format!("{start}{}", String::from_iter(toward.iter().map(sign)));
            let steps = String::from_iter(path.iter().map(|one| step(one)));
            let text = format!("{}${{resources{}.outputs{steps}}}{}", escaped(&before), step(&selector), escaped(&after));
            let of = Selector { steps: toward.into_iter().map(|toward| (toward, start.clone())).collect(), start };
            let placeholder = Part::Placeholder(Placeholder::Output { of, plain: false, path });
            prop_assert_eq!(parse(&text).unwrap(), [Part::Text(before), placeholder, Part::Text(after)]);
        }
    }
}
