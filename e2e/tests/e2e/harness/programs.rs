//! Running programs, with a note of each run of an engine or of git.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use xtask::Tools;

/// A Go program that lives for a moment spends a third of it on garbage, unless it may keep more.
const LAZY_GO: [(&str, &str); 2] = [("GOGC", "800"), ("GOMEMLIMIT", "1GiB")];

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("e2e");
    if root.exists() {
        fs::remove_dir_all(&root).unwrap();
    }
    root
});

static TOOLS: LazyLock<Tools> = LazyLock::new(|| {
    let mut tools = Tools::get().unwrap();
    let built = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    assert!(built.join("furrow").exists(), "the furrow program is not built; run cargo xtask test");
    let (shims, path) = (scratch("shims"), tools.env().remove(0).1);
    fs::write(ROOT.join("calls"), "").unwrap();
    let lazy = LAZY_GO.map(|(name, value)| format!("{name}={value}")).join(" ");
    for program in ["tofu", "terraform", "git"] {
        let real = which::which_in(program, Some(&path), ".").unwrap();
        // Unlike dash, bash passes on a variable with a port in its name.
        let script = format!(
            "#!/usr/bin/env bash\necho \"$PWD {program} $*\" >>{:?}\n{lazy} exec {real:?} \"$@\"\n",
            ROOT.join("calls")
        );
        fs::write(shims.join(program), script).unwrap();
        fs::set_permissions(shims.join(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    tools.folders.splice(0..0, [shims, built]);
    tools
});

/// Its folders are those of the shims, of `furrow`, and of the real programs.
pub fn tools() -> &'static Tools {
    &TOOLS
}

/// A new, empty folder.
pub fn scratch(name: &str) -> PathBuf {
    let folder = ROOT.join(name);
    assert!(!folder.exists(), "two tests use the name {name}");
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Each run so far of an engine or of git whose folder or arguments have `part`.
pub fn calls(part: &str) -> Vec<String> {
    let all = fs::read(ROOT.join("calls")).unwrap();
    let all = String::from_utf8_lossy(&all);
    all.lines().filter(|line| line.contains(part)).map(Into::into).collect()
}

/// A program with the tools on its PATH, and none of this user's settings.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(TOOLS.env()).env("HOME", ROOT.join("shims")).env("USER", "tester");
    // No SDK in an engine may look for a cloud's metadata address.
    command.env("AWS_EC2_METADATA_DISABLED", "true").envs(LAZY_GO);
    command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&*ROOT).stdin(Stdio::null());
    command
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The error of a command that must have failed.
    #[track_caller]
    pub fn refused(self) -> String {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self.stderr
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

pub trait Run {
    /// Runs the command to its end, with `input` to read.
    fn feed(&mut self, input: &str) -> Output;

    fn run(&mut self) -> Output {
        self.feed("")
    }
}

impl Run for Command {
    fn feed(&mut self, input: &str) -> Output {
        let mut child = self
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command that fails early does not read.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Output {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}
