//! A real Git repository.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Output, Run, command, scratch};

pub struct Repository {
    pub folder: PathBuf,
}

impl Repository {
    /// A repository whose first commit, on `main`, has these files.
    pub fn new(name: &str, files: &[(&str, &str)]) -> Self {
        let repository = Self { folder: scratch(&format!("git-{name}")) };
        repository.git(&["init", "--quiet", "--initial-branch=main"]).ok();
        repository.commit(files);
        repository
    }

    pub fn git(&self, args: &[&str]) -> Output {
        let author = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"];
        command("git").current_dir(&self.folder).args(author).args(args).run()
    }

    /// Commits the files, and returns the revision.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            let path = self.folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.git(&["add", "--all"]).ok();
        self.git(&["commit", "--quiet", "--message=Change"]).ok();
        self.revision()
    }

    pub fn revision(&self) -> String {
        format!("main@sha1:{}", self.git(&["rev-parse", "HEAD"]).ok().trim())
    }

    /// A spec with this repository as its source, and the fields of `rest`.
    pub fn spec(&self, mut rest: Value) -> Value {
        rest["source"]["git"]["url"] = json!(self.folder);
        rest["source"]["git"]["interval"] = json!("1s");
        rest
    }
}
