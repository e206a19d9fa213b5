//! The arguments that Terragrunt gives the engine. Furrow takes only those that it knows, since another
//! could change what an approval means.

use furrow_core::Problem;

use super::unserved;

/// These change only how the engine talks, or ask for what Furrow does anyway.
const NEEDLESS: [&str; 10] = [
    "-input",
    "-no-color",
    "-compact-warnings",
    "-concise",
    "-json",
    "-detailed-exitcode",
    "-auto-approve",
    "-lock-timeout",
    "-reconfigure",
    "-consolidate-warnings",
];
/// Furrow has its own ways to upgrade, to keep a lock file and to migrate a state.
const IGNORED: [&str; 4] = ["-upgrade", "-lockfile", "-migrate-state", "-force-copy"];
/// These may have their value in the next argument.
const WITH_VALUE: [&str; 8] = [
    "-var",
    "-var-file",
    "-backend-config",
    "-plugin-dir",
    "-parallelism",
    "-out",
    "-lock-timeout",
    "-lockfile",
];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Arguments {
    pub variables: Vec<String>,
    /// Those that only `init` takes.
    pub backend: Vec<String>,
    pub parallelism: Option<String>,
    /// Where hooks expect the plan.
    pub out: Option<String>,
    /// The flags that are left out, and that would have had an effect.
    pub ignored: Vec<String>,
}

impl Arguments {
    pub fn parse(command: &str, words: &[String]) -> Result<Self, Problem> {
        let (mut taken, mut words) = (Self::default(), words.iter().map(String::as_str));
        while let Some(word) = words.next() {
            let Some(word) =
                word.strip_prefix('-').map(|rest| format!("-{}", rest.trim_start_matches('-')))
            else {
                return Err(unserved(&format!(
                    "extra_arguments gives {command} an argument that is no flag"
                )));
            };
            let (flag, value) = match word.split_once('=') {
                Some((flag, value)) => (flag, value),
                None if WITH_VALUE.contains(&word.as_str()) => {
                    (word.as_str(), words.next().unwrap_or_default())
                }
                None => (word.as_str(), "true"),
            };
            match (flag, value) {
                ("-var" | "-var-file", _) => taken.variables.push(format!("{flag}={value}")),
                ("-backend-config" | "-plugin-dir", _) => {
                    taken.backend.push(format!("{flag}={value}"))
                }
                ("-parallelism", _) => taken.parallelism = Some(value.into()),
                ("-out", _) => taken.out = Some(value.into()),
                ("-lock" | "-refresh" | "-backend" | "-get", "true") => {}
                ("-lock", _) if command != "apply" => {}
                _ if NEEDLESS.contains(&flag) => {}
                _ if IGNORED.contains(&flag) => taken.ignored.push(flag.into()),
                ("-backend", _) => {
                    return Err(unserved(
                        "remote_state has disable_init, or init is given -backend=false",
                    ));
                }
                // A value may be secret, and is not shown.
                _ => {
                    return Err(unserved(&format!(
                        "extra_arguments gives {command} the flag {flag}"
                    )));
                }
            }
        }
        Ok(taken)
    }

    /// The name and the value of each `-var`.
    pub fn assignments(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().filter_map(|word| word.strip_prefix("-var=")?.split_once('='))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(command: &str, words: &str) -> Result<Arguments, String> {
        let words = Vec::from_iter(words.split(' ').map(String::from));
        Arguments::parse(command, &words).map_err(|problem| problem.message)
    }

    #[test]
    fn a_flag_is_read_in_each_of_its_spellings() {
        let words = "-var a=1 --var=b=2 -var-file x -lock-timeout 20m -lock=false -out=p -upgrade -parallelism=3";
        let expected = Arguments {
            variables: ["-var=a=1", "-var=b=2", "-var-file=x"].map(String::from).into(),
            backend: Vec::new(),
            parallelism: Some("3".into()),
            out: Some("p".into()),
            ignored: vec!["-upgrade".into()],
        };
        assert_eq!(Vec::from_iter(expected.assignments()), [("a", "1"), ("b", "2")]);
        assert_eq!(parse("plan", words), Ok(expected));
    }

    #[test]
    fn what_would_change_the_meaning_of_an_approval_is_refused_without_its_value() {
        for (command, flag, value) in [
            ("plan", "-target", "=secret"),
            ("plan", "-refresh", "=false"),
            ("plan", "-destroy", ""),
            ("apply", "-lock", "=false"),
            ("apply", "-state", "=secret"),
        ] {
            let message = parse(command, &format!("{flag}{value}")).unwrap_err();
            assert!(message.ends_with(&format!("gives {command} the flag {flag}")), "{message}");
        }
    }
}
