//! Running programs, with a note of each run of an engine or of git.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use xtask::Tools;

/// A Go program that lives for a moment spends a third of it on garbage, unless it may keep more, and
/// on busy cores a sixth on threads that look for work.
const LAZY_GO: [(&str, &str); 3] = [("GOGC", "800"), ("GOMEMLIMIT", "1GiB"), ("GOMAXPROCS", "1")];

/// An engine and its provider otherwise make a P-521 certificate each, at every start.
const PLAIN_PLUGINS: &str = "TF_DISABLE_PLUGIN_TLS=1";

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = std::env::var("FURROW_TEST_FOLDER").unwrap_or("e2e".into());
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if root.exists() {
        fs::remove_dir_all(&root).unwrap();
    }
    fs::create_dir_all(&root).unwrap();
    root
});

/// Adds its test's seconds to the file `times` as the test's thread ends.
struct Stopwatch(Option<String>, Instant);

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let Self(Some(test), started) = self else { return };
        let line = format!("{:.1} {test}\n", started.elapsed().as_secs_f32());
        let file = fs::File::options().create(true).append(true).open(ROOT.join("times"));
        file.and_then(|mut file| file.write_all(line.as_bytes())).unwrap();
    }
}

/// Times the test whose thread this is, from the first call on.
pub(super) fn time_this_test() {
    thread_local! {
        static STOPWATCH: Stopwatch = {
            let name = std::thread::current().name().map(String::from);
            Stopwatch(name.filter(|name| name.contains("::")), Instant::now())
        };
    }
    STOPWATCH.with(|_| ());
}

static TOOLS: LazyLock<Tools> = LazyLock::new(|| {
    let mut tools = Tools::get().unwrap();
    let built = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    assert!(built.join("furrow").exists(), "the furrow program is not built; run cargo xtask test");
    let (shims, path) = (scratch("shims"), tools.env().remove(0).1);
    fs::write(ROOT.join("calls"), "").unwrap();
    let lazy = LAZY_GO.map(|(name, value)| format!("{name}={value}")).join(" ");
    let shim = |program: &str, script: &dyn Fn(PathBuf) -> String| {
        let real = which::which_in(program, Some(&path), ".").unwrap();
        fs::write(shims.join(program), script(real)).unwrap();
        fs::set_permissions(shims.join(program), fs::Permissions::from_mode(0o755)).unwrap();
    };
    let (bash, calls) = (which::which("bash").unwrap(), ROOT.join("calls"));
    for program in ["tofu", "terraform", "git"] {
        // Unlike dash, bash passes on a variable with a port in its name.
        let start = format!("#!{}\necho \"$PWD {program} $*\" >>{calls:?}\n", bash.display());
        shim(program, &|real| format!("{start}{lazy} {PLAIN_PLUGINS} exec {real:?} \"$@\"\n"));
    }
    // `furrow up` gives its servers no environment. No test cuts the power, so etcd need not sync.
    let server =
        |real, flag| format!("#!/bin/sh\nGOGC=400 GOMAXPROCS=1 exec {real:?} \"$@\" {flag}\n");
    shim("etcd", &|real| server(real, "--unsafe-no-fsync"));
    shim("kube-apiserver", &|real| server(real, "--enable-priority-and-fairness=false"));
    shim("kube-controller-manager", &|real| server(real, ""));
    tools.folders.splice(0..0, [shims, built]);
    tools
});

/// Its folders are those of the shims, of `furrow`, and of the real programs.
pub fn tools() -> &'static Tools {
    &TOOLS
}

/// Fails the test unless the program is installed.
#[track_caller]
pub fn need(program: &str) {
    assert!(
        !tools().missing().contains(&program),
        "this test needs {program}. cargo xtask test installs it with micromamba, npm or apt"
    );
}

/// A new age key, and its recipient.
pub fn age_key() -> (String, String) {
    need("age-keygen");
    let key = command("age-keygen").run().ok();
    let recipient = command("age-keygen").arg("-y").feed(&key).ok();
    (key, recipient.trim().into())
}

/// A new, empty folder.
pub fn scratch(name: &str) -> PathBuf {
    time_this_test();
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
    time_this_test();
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
