//! The rules of the fields that add to the working folder, or make requests from there.

use std::collections::BTreeSet;

use super::{INSIDE, ONE_VALUE, Rules, stays_inside};
use crate::{HealthCheck, StackSpec};

impl Rules {
    pub(super) fn folder(&mut self, spec: &StackSpec) {
        self.files(spec);
        self.count("include", spec.include.len(), 16);
        for (index, include) in spec.include.iter().enumerate() {
            let at = format!("include[{index}]");
            self.git(&format!("{at}.git"), &include.git);
            let is_polled = include.git.webhook_secret_ref.is_none();
            self.hold(&format!("{at}.git.webhookSecretRef"), is_polled, "is only for source.git");
            self.hold(&format!("{at}.fromPath"), stays_inside(&include.from_path), INSIDE);
            self.hold(&format!("{at}.toPath"), stays_inside(&include.to_path), INSIDE);
        }
        let is_name = |name: &str, others: &str| {
            !name.is_empty()
                && name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let is_root = |path: &String| {
            let name = path.strip_prefix("/tmp/").unwrap_or_default();
            path.len() <= 250
                && is_name(name, "-.")
                && !name.starts_with(['-', '.'])
                && *name == name.to_lowercase()
        };
        self.hold(
            "sourceRoot",
            spec.source_root.iter().all(is_root),
            "must be /tmp/NAME, in at most 250 lower-case letters, digits, - and .",
        );
        let is_loaded = |file: &String| {
            file.strip_suffix(".auto.tfvars.json").is_some_and(|name| is_name(name, "-_"))
        };
        self.hold(
            "generatedVarFile",
            spec.generated_var_file.iter().all(is_loaded),
            "must be NAME.auto.tfvars.json",
        );
        self.count("targets", spec.targets.len(), 256);
        self.requests(spec);
    }

    fn files(&mut self, spec: &StackSpec) {
        self.count("files", spec.files.len(), 64);
        let mut seen = BTreeSet::new();
        for (index, file) in spec.files.iter().enumerate() {
            let at = format!("files[{index}]");
            self.entry(&at, ("path", &file.path), file.value_from.as_ref(), &mut seen);
            let path = file.path.strip_prefix("~/").unwrap_or(&file.path);
            self.hold(&format!("{at}.path"), stays_inside(path), INSIDE);
            let one = file.value.is_some() != file.value_from.is_some();
            self.hold(&at, one, ONE_VALUE);
        }
    }

    fn requests(&mut self, spec: &StackSpec) {
        self.count("healthChecks", spec.health_checks.len(), 32);
        for (index, check) in spec.health_checks.iter().enumerate() {
            let one = check.http.is_some() != check.tcp.is_some();
            self.hold(&format!("healthChecks[{index}]"), one, HealthCheck::RULE);
        }
        self.count("planWebhooks", spec.plan_webhooks.len(), 16);
        for (index, hook) in spec.plan_webhooks.iter().enumerate() {
            let at = format!("planWebhooks[{index}]");
            self.address(&format!("{at}.url"), &hook.url);
            let has_place = hook.plan_at.is_none() || hook.body.is_some();
            self.hold(&format!("{at}.planAt"), has_place, "needs body");
            let is_shallow = hook.plan_at.iter().all(|path| path.split('.').count() <= 64);
            self.hold(&format!("{at}.planAt"), is_shallow, "must have at most 64 keys");
        }
        if let Some(secret) = &spec.plan_secret {
            self.object_name("planSecret.name", &secret.name);
            self.own_keys("planSecret.labels", &secret.labels);
        }
    }
}
