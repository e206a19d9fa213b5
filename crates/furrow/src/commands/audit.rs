//! `furrow audit`

use anyhow::{Result, bail};
use clap::builder::PossibleValuesParser;
use furrow_api::{StackKey, SubjectKind};
use furrow_core::audit::{Entry, Event};
use furrow_core::diff::{Diff, render_changes};
use furrow_core::query::{AuditFilter, Listing, Question};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::Serialize;

use crate::cluster::{Flags, Name};
use crate::terminal::table::{short_revision, table};
use crate::terminal::{Output, plain};

#[derive(clap::Args)]
pub struct Args {
    /// The Stack or Release, even a deleted one [default: all in the namespace]
    name: Option<Name>,
    /// Show entries from every namespace that you can read
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Show only entries newer than this, such as 30d, 12h or 2027-01-04
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Show only entries older than this
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// Show only this user's actions
    #[arg(long, value_name = "USER")]
    by: Option<String>,
    /// Show only this type of event. May be repeated
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Event::NAMES))]
    event: Vec<String>,
    /// Show only entries about this plan id, or this Run's name or number
    #[arg(long, value_name = "ID")]
    plan: Option<String>,
    /// Also print each plan's diff. JSON output always includes diffs
    #[arg(long)]
    diff: bool,
    /// Permanently delete the diff of this plan from the audit trail. The deletion is recorded
    #[arg(long, value_name = "ID", requires_all = ["name", "reason"], conflicts_with_all = ["since", "until", "by", "event", "plan", "diff", "output"])]
    redact: Option<String>,
    /// The reason for --redact
    #[arg(long, value_name = "TEXT", requires = "redact", value_parser = crate::cli::reason)]
    reason: Option<String>,
    #[command(flatten)]
    output: Output,
}

/// An entry as it is printed in JSON.
#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<Diff>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    redacted: bool,
}

/// A time, a day in UTC, or how long ago.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let day = || text.parse::<jiff::civil::Date>().and_then(|day| day.to_zoned(TimeZone::UTC));
    let ago = || {
        text.parse::<Span>()
            .and_then(|span| Timestamp::now().to_zoned(TimeZone::UTC).checked_sub(span.abs()))
    };
    let found = text.parse().or_else(|_| day().or_else(|_| ago()).map(|time| time.timestamp()));
    found.map_err(|_| "write how long ago, such as 30d or 12h, a day such as 2027-01-04, or a time in RFC 3339")
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let cluster = flags.connect().await?;
    let queries = cluster.client.queries(&cluster.namespace).await?;
    let keys = |Name { kind, name }: &Name| {
        let own = StackKey { namespace: cluster.namespace.clone(), name: name.clone() };
        Vec::from_iter(
            SubjectKind::ALL
                .into_iter()
                .filter(|one| kind.is_none_or(|kind| kind == *one))
                .map(|kind| kind.key(own.clone())),
        )
    };
    let filter = AuditFilter {
        namespace: (!args.all_namespaces).then(|| cluster.namespace.clone()),
        names: args.name.iter().flat_map(keys).map(|key| key.name).collect(),
        since: args.since,
        until: args.until,
        by: args.by,
        events: args.event,
        plan: args.redact.clone().or(args.plan),
        with_diffs: args.diff || args.output.is_json(),
    };
    let names = filter.names.clone();
    let listing: Listing = queries.ask(Question::Audit(filter)).await?;
    if let Some((plan, reason)) = args.redact.zip(args.reason) {
        let kind = listing.entries.first().map_or(SubjectKind::Stack, |entry| entry.stack.kind());
        let mut own =
            names.into_iter().map(|name| StackKey { namespace: cluster.namespace.clone(), name });
        let Some(stack) = own.find(|key| key.kind() == kind) else {
            bail!("the audit trail has no plan {plan}")
        };
        queries.ask::<()>(Question::Redact { stack, plan: plan.clone(), reason }).await?;
        anstream::println!("Redacted the diff of plan {}.", plain(&plan));
        return Ok(());
    }
    let all = Vec::from_iter(listing.entries.iter().map(|entry| shown(entry, &listing)));
    if all.is_empty() && !args.output.is_json() {
        anstream::eprintln!("The audit trail has no such entry.");
    } else {
        args.output.print(&all, || render(&all, args.diff))?;
    }
    if !listing.gaps.is_empty() {
        bail!("the audit trail is incomplete or altered. {}", plain(&listing.gaps.join("; ")));
    }
    Ok(())
}

fn shown<'a>(entry: &'a Entry, listing: &Listing) -> Shown<'a> {
    let stored = entry.diff_digest.as_ref().and_then(|digest| listing.diffs.get(digest));
    let diff = stored
        .and_then(|stored| stored.as_ref()?.read())
        .filter(|diff| Some(diff.digest()) == entry.diff_digest);
    Shown { entry, diff, redacted: stored.is_some_and(Option::is_none) }
}

fn render(all: &[Shown], with_diffs: bool) -> String {
    let heading = ["TIME", "STACK", "EVENT", "BY", "PLAN", "REVISION", "DETAILS"];
    let mut text = table(&heading, all.iter().map(|shown| row(shown.entry)));
    let mut seen = std::collections::BTreeSet::new();
    for Shown { entry, diff, redacted } in
        all.iter().filter(|shown| with_diffs && shown.entry.diff_digest.is_some())
    {
        let Some(plan) = entry.plan.as_ref().filter(|_| seen.insert(&entry.diff_digest)) else {
            continue;
        };
        let missing = if *redacted {
            "Its diff has been redacted.\n"
        } else {
            "Its diff is no longer kept, or you may not read it.\n"
        };
        text += &format!(
            "\nPlan {plan} of {}\n{}",
            entry.stack,
            diff.as_ref().map_or(missing.into(), render_changes)
        );
    }
    text
}

fn row(entry: &Entry) -> Vec<String> {
    let or_dash = |text: Option<String>| text.filter(|text| !text.is_empty()).unwrap_or("-".into());
    let reason =
        entry.reason.as_ref().map(|reason| format!(". Reason: {reason}")).unwrap_or_default();
    vec![
        format!("{:.0}", entry.time),
        entry.stack.to_string(),
        entry.event.to_string(),
        or_dash(Some(entry.by.clone())),
        or_dash(entry.plan.as_ref().map(ToString::to_string)),
        or_dash(entry.revision.as_deref().map(short_revision)),
        format!("{}{reason}", entry.message),
    ]
}
