//! A model of the person who runs one application's infrastructure.

use std::time::Duration;

use furrow_api::{
    ApprovalMode, Decision, Phase, Policy, Reason, StackKey, StateName, Subject, Verdict, names,
};
use furrow_core::Holder;
use furrow_core::recovery::doubt::Answer;
use furrow_core::recovery::state_operation::{Answers, StateOperation};
use furrow_flow::OperationRequest;
use furrow_store::Environment;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::json;

use crate::api::run_key;
use crate::engine::{MODULE, Plan, Snapshot, address};
use crate::world::World;
use crate::{controller, promises};

const KEYS: [&str; 3] = ["a", "b", "c"];

pub fn key(name: &str) -> StackKey {
    StackKey { namespace: "shop".into(), name: name.into() }
}

pub struct Person {
    pub world: World,
    /// The name of the Stack that the application should have.
    name: String,
    /// Counts the names and the tokens that it has made up.
    count: u64,
}

impl Person {
    pub fn new(world: &World) -> Self {
        Self { world: world.clone(), name: "app".into(), count: 0 }
    }

    /// Someone who runs the Stack with this name.
    #[cfg(test)]
    pub fn of(world: &World, name: &str) -> Self {
        // No two make up the same token.
        Self { world: world.clone(), name: name.into(), count: world.number(1..1 << 40) }
    }

    pub fn token(&mut self) -> String {
        self.count += 1;
        self.count.to_string()
    }

    pub fn stack(&self) -> Option<Subject> {
        self.world.state().api.stacks.get(&key(&self.name)).cloned()
    }

    /// Changes the Stack, if it exists.
    pub fn change(&self, what: &str, change: impl FnOnce(&mut Subject)) {
        let Some(stack) = self.stack() else { return };
        self.world.log(format_args!("the person {what}"));
        let (now, mut state) = (self.world.now(), self.world.state());
        state.evidence.last_edit = now;
        let changed = state.api.change_stack(&stack, |live| {
            change(live);
            if live.spec != stack.spec || live.is_deleting() != stack.is_deleting() {
                live.metadata.generation = Some(stack.generation() + 1);
            }
        });
        changed.expect("nothing comes between the person's read and write");
        state.wake(&stack.key());
    }

    /// Makes the Stack, unless it exists.
    pub fn create(&mut self, approval: ApprovalMode) {
        if self.stack().is_some() {
            return;
        }
        let spec = json!({
            "source": {"inline": {"main.tf": MODULE}},
            "vars": [{"name": "wanted", "valueFrom": {"configMapKeyRef": {"name": "app", "key": "wanted"}}}],
            "outputs": {"configMap": {"name": "outputs"}},
            "approval": approval,
            "maxPlanAge": if self.world.chance(0.5) { "1s" } else { "1h" },
            "historyLimit": 2,
        });
        let mut stack = Subject::new(
            &self.name,
            furrow_api::SubjectSpec::Stack(
                serde_json::from_value(spec).expect("the spec is valid"),
            ),
        );
        let uid = format!("uid-{}", self.token());
        self.world.log(format_args!("the person creates {} with {approval:?}", self.name));
        let mut state = self.world.state();
        let metadata = &mut stack.metadata;
        (metadata.namespace, metadata.uid) = (Some(key("").namespace), Some(uid));
        (metadata.generation, metadata.resource_version) = (Some(1), state.api.next_version());
        state.evidence.states.insert(self.name.clone());
        state.wake(&stack.key());
        state.api.stacks.insert(stack.key(), stack);
    }

    /// Adds or changes one resource, and may remove another.
    pub fn push(&mut self) {
        let [changed, removed] =
            [0..3, 0..6].map(|range| KEYS.get(self.world.number(range) as usize));
        self.count += 1;
        let mut state = self.world.state();
        removed.map(|key| state.api.wanted.remove(*key));
        state.api.wanted.extend(changed.map(|key| (key.to_string(), self.count)));
        state.api.stacks.keys().for_each(|key| state.wake(key));
        let wanted = state.api.wanted.clone();
        drop(state);
        self.world.log(format_args!("the person pushes {wanted:?}"));
    }

    /// Does one thing at random, as a person or as bad luck would.
    pub fn act(&mut self) {
        let (token, is_auto) = (self.token(), self.world.chance(0.5));
        let mode = if is_auto { ApprovalMode::Auto } else { ApprovalMode::Manual };
        let annotate = |name: &'static str| {
            move |stack: &mut Subject| drop(stack.annotations_mut().insert(name.into(), token))
        };
        match self.world.number(0..30) {
            0..=4 => self.push(),
            5..=10 => self.attend(),
            11 => self.decide(Verdict::Reject),
            12 => self.change("asks for a sync", annotate(names::SYNC)),
            13 => self.change("cancels", annotate(names::CANCEL)),
            14 => self.change("changes the approval mode", |stack| {
                *stack.spec.editable().approval = mode
            }),
            15 => self.change("suspends or resumes", |stack| {
                *stack.spec.editable().suspend = !stack.spec.suspend()
            }),
            16 => self.delete(is_auto),
            17 => self.rename(mode),
            18 => self.delete_run(),
            19 => drop(tokio::spawn(run_plain_engine(self.world.clone(), self.stack()))),
            20 => self.change_by_hand(),
            21 => drop(tokio::spawn(fill_store(self.world.clone()))),
            // These change the world between an approval and its apply.
            22..=23 => {
                self.attend();
                tokio::spawn(run_plain_engine(self.world.clone(), self.stack()));
            }
            24..=25 => {
                self.change_by_hand();
                self.attend();
            }
            26..=27 => {
                self.attend();
                let person = Self { world: self.world.clone(), name: String::new(), count: 0 };
                tokio::spawn(async move {
                    person.world.pause(1..400).await;
                    person.freeze(Duration::from_secs(person.world.number(1..20)));
                });
            }
            _ => drop(tokio::spawn(lead_twice(self.world.clone()))),
        }
    }

    /// Has a Policy forbid all applies from now on, for this long.
    pub fn freeze(&self, time: Duration) {
        self.world.log(format_args!("the person freezes applies for {time:?}"));
        let now = self.world.now();
        let spec = json!({"freezes": [{"from": "2020-01-01", "until": now + time}]});
        let policy =
            Policy::new("freeze", serde_json::from_value(spec).expect("the spec is valid"));
        let mut state = self.world.state();
        state.api.policy = Some(policy);
        state.evidence.last_edit = now;
        state.evidence.frozen_until = now + time;
        state.api.stacks.keys().for_each(|key| state.wake(key));
    }

    pub fn delete(&self, destroys: bool) {
        let now = self.world.now();
        if self.stack().is_some_and(|stack| !stack.is_deleting()) {
            self.change(
                if destroys { "deletes and destroys" } else { "deletes and keeps" },
                |stack| {
                    *stack.spec.editable().on_delete = if destroys {
                        furrow_api::OnDelete::Destroy
                    } else {
                        furrow_api::OnDelete::Keep
                    };
                    stack.metadata.deletion_timestamp = Some(Time(now));
                },
            );
        }
    }

    /// Deletes the Stack and makes one of another name, as a GitOps tool does when a manifest is renamed.
    fn rename(&mut self, approval: ApprovalMode) {
        // What the person's own engine makes once the Stack is gone is beyond Furrow's sight.
        let is_at_work = self.world.state().evidence.has_plain_engine;
        if !is_at_work && self.stack().is_some_and(|stack| !stack.is_deleting()) {
            self.delete(false);
            self.name = format!("app{}", self.token());
            self.create(approval);
        }
    }

    pub fn delete_run(&self) {
        let Some(stack) = self.stack() else { return };
        self.world.log("the person deletes the newest Run");
        let mut state = self.world.state();
        let newest = state.api.runs_of(&stack).next_back().map(run_key);
        newest.map(|key| state.api.runs.remove(&key));
        state.wake(&stack.key());
    }

    pub fn change_by_hand(&mut self) {
        self.world.log("the person changes a resource by hand");
        self.count += 1;
        self.world
            .state()
            .cloud
            .resources
            .values_mut()
            .take(1)
            .for_each(|resource| resource.number = self.count);
    }

    /// Reads the waiting Run's diff, as `furrow approve` shows it, and decides on it.
    pub fn decide(&self, verdict: Verdict) {
        let Some(stack) = self.stack() else { return };
        let pending = stack.status.as_ref().and_then(|status| status.pending_plan.clone());
        let mut state = self.world.state();
        let waiting = state.api.runs_of(&stack).next_back().filter(|run| {
            run.phase() == Phase::Waiting
                && run.spec.decision.is_none()
                && Some(&run.spec.plan.id) == pending.as_ref()
        });
        let Some(mut run) = waiting.cloned() else { return };
        let (name, plan) = (run.name_any(), run.spec.plan.id.clone());
        let Some(diff) =
            state.api.diffs.get(&names::diff(&name)).filter(|diff| diff.is_of(&run.spec.plan))
        else {
            drop(state);
            return self
                .world
                .fail(format!("Run {name} waits for an approval, and its diff can't be read"));
        };
        let changes = diff.changes.clone();
        state.evidence.reviewed.insert(name.clone(), changes);
        run.spec.decision = Some(Decision {
            plan,
            verdict,
            by: "person".into(),
            reason: None,
            ahead_of: Vec::new(),
        });
        run.metadata.resource_version = state.api.next_version();
        state.api.runs.insert(run_key(&run), run);
        state.wake(&stack.key());
        drop(state);
        self.world.log(format_args!("the person decides {verdict:?} on {name}"));
    }

    fn request(&mut self, what: &str, state_operation: StateOperation) {
        let id = format!("{}-{}", state_operation.kind(), self.token());
        let asked = OperationRequest { id: id.clone(), by: "person".into(), state_operation };
        self.world.state().api.requests.push((key(&self.name), asked));
        self.change(what, |stack| {
            drop(
                stack
                    .annotations_mut()
                    .insert(format!("{}{id}", names::STATE_OPERATION), "person".into()),
            )
        });
    }

    /// Does what the Stack's status asks for, and nothing else.
    pub fn attend(&mut self) {
        let Some(stack) = self.stack() else { return self.create(ApprovalMode::Manual) };
        let is_waiting = self.world.state().api.requests.iter().any(|(of, _)| *of == stack.key());
        let Some(ready) = stack.ready().filter(|_| stack.is_observed() && !is_waiting) else {
            return;
        };
        if stack.state_operations().next().is_some() {
            let is_request = |name: &String| name.starts_with(names::STATE_OPERATION);
            return self.change("takes an answer", |stack| {
                stack.annotations_mut().retain(|name, _| !is_request(name))
            });
        }
        let (message, token) = (ready.message.as_str(), self.token());
        if let Some((_, rest)) = message.split_once("--adopt ") {
            let name = rest.split([' ', '.']).next().unwrap_or_default().to_owned();
            let adopt = |stack: &mut Subject| {
                if let Some(spec) = stack.spec.as_stack_mut() {
                    spec.state = Some(StateName { name, exact_suffix: false });
                }
            };
            return self.change("adopts the old state", adopt);
        }
        match Reason::named(&ready.reason) {
            Some(Reason::AwaitingApproval) => self.decide(Verdict::Approve),
            Some(Reason::StateConflict) if message.contains("furrow approve") => {
                self.decide(Verdict::Approve)
            }
            Some(Reason::ResourcesInDoubt) => self.answer_doubts(&stack),
            Some(Reason::RunnerLost) if message.contains("state unlock") => {
                let is_at_work =
                    self.world.state().runners.disks.iter().any(|disk| disk.has_engine);
                let run = message.split_once("Run ").and_then(|(_, rest)| rest.split(' ').next());
                if !is_at_work {
                    self.request("unlocks", StateOperation::Unlock { id: run.map(String::from) });
                }
            }
            // Changes by hand after each of several applies look like a module that never converges.
            Some(Reason::NotConverging) => self.push(),
            _ if message.contains("furrow sync") => {
                self.change("asks for a sync", |stack| {
                    drop(stack.annotations_mut().insert(names::SYNC.into(), token))
                });
            }
            _ => {}
        }
    }

    /// Looks in the cloud for each resource that is in doubt.
    fn answer_doubts(&mut self, stack: &Subject) {
        let resources = self.world.state().cloud.resources.clone();
        let answer = |doubt: &furrow_api::DoubtStatus| {
            let found = resources.values().find(|resource| address(&resource.key) == doubt.address);
            (
                doubt.address.clone(),
                found.map_or(Answer::Create, |found| Answer::Import(found.id.clone())),
            )
        };
        let doubts = stack.status.iter().flat_map(|status| &status.in_doubt).map(answer).collect();
        self.request(
            "answers the doubts",
            StateOperation::Recover(Answers { doubts, ..Answers::default() }),
        );
    }

    /// Undoes what would keep the Stack from ever being ready, and has it look at the resources again.
    pub fn settle_down(&mut self) {
        let token = self.token();
        self.change("resumes and syncs", |stack| {
            *stack.spec.editable().suspend = false;
            stack.annotations_mut().insert(names::SYNC.into(), token);
        });
    }
}

/// Runs the plain engine on the copy of the state, with the lock, as a person at a shell would.
async fn run_plain_engine(world: World, stack: Option<Subject>) {
    let Some(name) = stack.map(|stack| stack.state_key().name) else { return };
    world.pause(1..300).await;
    let (plan, mut snapshot) = {
        let mut state = world.state();
        // The person reads the status first, and keeps away from a state that lacks something. A status
        // from before the last edit may be that of another state, and one that tells of an apply that has
        // just failed does not yet say what that has left.
        let is_sound = |stack: &Subject| {
            let has_failed = state
                .api
                .runs_of(stack)
                .next_back()
                .is_some_and(|run| matches!(run.phase(), Phase::Failed | Phase::Cancelled));
            !has_failed
                && stack
                    .ready()
                    .filter(|ready| ready.observed_generation == Some(stack.generation()))
                    .is_some_and(|ready| {
                        [Reason::NoDrift, Reason::AwaitingApproval, Reason::Applying]
                            .iter()
                            .any(|one| one.is(&ready.reason))
                    })
        };
        let copy = state.storage.copies.get(&name).map(|(copy, _)| copy.clone());
        let has_stack = state.api.stacks.values().any(|stack| stack.state_key().name == name);
        if !has_stack || !state.api.stacks.values().all(is_sound) {
            return;
        }
        let Some(copy) = copy else { return };
        if state.storage.locks.contains_key(&name) {
            return;
        }
        state.storage.locks.insert(
            name.clone(),
            Holder { id: "by-hand".into(), who: "person".into(), since: None },
        );
        state.evidence.has_plain_engine = true;
        let plan = Plan::new(&copy, &state.cloud, &state.api.wanted);
        let snapshot = Snapshot { resources: plan.refreshed.clone(), ..Snapshot::read(&copy) };
        (plan, snapshot)
    };
    world.log(format_args!("a plain engine starts on {:?}", plan.changes));
    let longest = if world.chance(0.5) { 100 } else { 6000 };
    world.pause(10..longest).await;
    {
        let state = &mut *world.state();
        plan.changes.iter().for_each(|change| change.make(&mut state.cloud, &mut snapshot));
        state.storage.write_copy(&name, &snapshot.write());
        state.storage.locks.remove(&name);
        state.evidence.has_plain_engine = false;
    }
    world.log("the plain engine ends");
    promises::check_resources(&world);
}

async fn fill_store(world: World) {
    world.log("the store is full");
    world.state().storage.is_full = true;
    world.pause(1000..20_000).await;
    world.state().storage.is_full = false;
    world.log("the store has room again");
}

/// Has two controllers believe for a while that they lead.
async fn lead_twice(world: World) {
    let first = world.state().controllers.iter().position(Option::is_some);
    let second = controller::start(&world);
    world.pause(1000..15_000).await;
    controller::crash(&world, first.filter(|_| world.chance(0.5)).unwrap_or(second));
}
