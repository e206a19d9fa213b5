//! What a takeover would do with each object. Finding that out changes nothing.

use std::fmt::Write;

use anyhow::Result;
use furrow_api::{ApprovalMode, EngineName, Subject, names};
use furrow_client::{Error, fronts, subjects, takeover};
use furrow_compat::{DETACHED, Front, System, Translation};
use furrow_store::{BackendMirror, Mirror};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;

use crate::terminal::plain;
use crate::terminal::style::{BAD, BOLD, CHANGED};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub system: String,
    /// The evidence that the old controller is still active, if it is.
    pub old_controller: Option<String>,
    pub objects: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    namespace: String,
    name: String,
    /// Why it can't be taken over as it is.
    pub refusal: Option<String>,
    /// What a takeover must wait for.
    pub obstacle: Option<String>,
    pub engine: Option<EngineName>,
    /// What will happen, a sentence each.
    effects: Vec<String>,
    differences: Vec<String>,
    #[serde(skip)]
    pub front: Front,
    #[serde(skip)]
    pub translation: Option<Translation>,
    #[serde(skip)]
    pub was_applied: bool,
    #[serde(skip)]
    pub is_detached: bool,
}

impl Finding {
    /// Examines one object. `engine` is the fallback for a state that does not show which engine wrote it.
    pub async fn of(
        client: &Client,
        front: Front,
        engine: Option<EngineName>,
        pods: bool,
    ) -> Result<Self> {
        let (key, is_detached) = (front.key(), front.object.annotations().contains_key(DETACHED));
        let any = subjects::find(client, &key).await.map_err(Error::from)?;
        // The user may have applied a Stack that --native printed before running --detach.
        let is_printed = |stack: &Subject| {
            let own = front.translate(&Default::default()).map(|own| own.stack.state_address());
            System::of(stack).is_none()
                && stack.annotations().contains_key(names::TAKEN_OVER)
                && own == Ok(stack.state_address())
        };
        let stack = any.as_ref().filter(|stack| {
            is_detached || System::of(*stack) == Some(front.system) || is_printed(stack)
        });
        let mut surroundings = fronts::surroundings(client, &front, stack, pods).await?;
        surroundings.engine = surroundings.engine.or(engine);
        let is_told = surroundings.engine.is_some() || front.names_engine();
        let translation = match front.translate(&surroundings) {
            Ok(_) if any.is_some() && stack.is_none() => {
                Err(format!("The Stack {} exists, and was not made for this object", key.name))
            }
            translated => translated.map_err(|problem| problem.message),
        };
        let runner = takeover::old_runner(client, &front).await.map_err(Error::from)?;
        let mut finding = Self {
            namespace: key.namespace,
            name: key.name,
            refusal: translation.as_ref().err().cloned(),
            obstacle: runner.map(|pod| {
                format!("Its pod {pod} has not ended. Wait for it, or delete it if it is idle")
            }),
            engine: translation
                .as_ref()
                .ok()
                .filter(|_| is_told)
                .and_then(|one| Some(one.stack.spec.as_stack()?.engine.name)),
            effects: Vec::new(),
            differences: translation
                .as_ref()
                .map(|one| one.differences.clone())
                .unwrap_or_default(),
            was_applied: front.was_applied(),
            is_detached,
            front,
            translation: None,
        };
        if let Ok(translation) = translation {
            finding.look_at_state(client, &translation).await?;
            finding.look_at_rest(client, &translation.stack, stack.is_some()).await?;
            finding.translation = Some(translation);
        }
        Ok(finding)
    }

    async fn look_at_state(&mut self, client: &Client, translation: &Translation) -> Result<()> {
        let Some(place) = fronts::place(&translation.stack) else {
            self.effects.push(match &translation.claim {
                Some(claim) => format!(
                    "its state stays on the claim {}, which outlasts the object",
                    claim["metadata"]["name"].as_str().unwrap_or_default()
                ),
                None => "its state stays in its backend".into(),
            });
            return Ok(());
        };
        let mirror = BackendMirror::new(client.clone(), true);
        let (name, (copy, _)) = (mirror.name(&place), fronts::left_state(client, &place).await?);
        if let Some(holder) =
            mirror.holder(&place).await?.filter(|holder| holder.who != names::MANAGER)
        {
            self.effects.push(format!("an apply waits until the lock is free. {holder}"));
        }
        self.effects.push(match (&copy.state, &copy.marker) {
            (Some(state), _) => format!("its state stays in the Secret {name} (serial {}, {} resources)", state.serial, state.resources),
            (None, Some(_)) => "its state is in Furrow's store".into(),
            _ if copy.unreadable => format!("it is held, since the Secret {name} has no state that can be read"),
            _ if self.was_applied => format!("the Secret {name} is missing although it has applied, so its first plan needs manual approval"),
            _ => format!("it has no state yet, and gets it in the Secret {name}"),
        });
        Ok(())
    }

    async fn look_at_rest(
        &mut self,
        client: &Client,
        stack: &Subject,
        has_stack: bool,
    ) -> Result<()> {
        for (.., to) in stack.spec.deliveries() {
            let found = Api::<Secret>::namespaced(client.clone(), &self.namespace)
                .get_metadata_opt(&to.name)
                .await
                .map_err(Error::from)?;
            let is_its = |found: &kube::core::PartialObjectMeta<Secret>| {
                found.owner_references().iter().any(|owner| owner.uid == self.front.owner().uid)
                    || names::subject_of(found) == Some(stack.key())
            };
            self.effects.push(match found.as_ref().is_none_or(is_its) {
                true => format!("its outputs stay in the Secret {}", to.name),
                false => format!(
                    "the Secret {} is not its own, and gets no outputs until it is deleted",
                    to.name
                ),
            });
        }
        self.effects.push(match stack.spec.approval() {
            _ if self.is_detached => "it is detached, and Furrow leaves it alone",
            _ if has_stack => "it has its Stack",
            ApprovalMode::Manual => "each plan waits for approval",
            ApprovalMode::Never => "plans are only reported",
            _ => "plans are applied, but the first waits for approval if it deletes or replaces anything",
        }.into());
        self.effects.push(format!(
            "deleting it {} its resources",
            if self.front.destroys() { "destroys" } else { "keeps" }
        ));
        Ok(())
    }
}

impl Report {
    pub fn text(&self, system: System) -> String {
        let mut text = String::new();
        for one in &self.objects {
            let engine =
                one.engine.map_or("OpenTofu, unless --engine says otherwise".into(), |engine| {
                    format!("{engine:?}")
                });
            let _ = match &one.refusal {
                Some(why) => writeln!(
                    text,
                    "{BOLD}{}{BOLD:#} {BAD}is refused{BAD:#}\n  {}",
                    one.front.key(),
                    plain(why)
                ),
                None => {
                    writeln!(text, "{BOLD}{}{BOLD:#} becomes a Stack on {engine}", one.front.key())
                }
            };
            let lines = (one.obstacle.iter().map(|line| (BAD, "waits", line)))
                .chain(one.effects.iter().map(|line| (Default::default(), "then", line)))
                .chain(one.differences.iter().map(|line| (CHANGED, "differs", line)));
            text.extend(lines.map(|(style, word, line)| {
                format!("  {style}{word:8}{style:#} {}\n", plain(line))
            }));
            text.push('\n');
        }
        let refused = self.objects.iter().filter(|one| one.refusal.is_some()).count();
        let next = match &self.old_controller {
            Some(sign) => format!(
                "{} is active: {}. Stop it before --switch.",
                system.controllers()[0],
                plain(sign)
            ),
            None => "Go on with --switch.".into(),
        };
        text + &format!(
            "{} can be taken over, and {refused} can't. Nothing was changed. {next}\n",
            self.objects.len() - refused
        )
    }
}
