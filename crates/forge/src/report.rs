//! What became of several Stacks, as Markdown.

use std::collections::HashMap;

use furrow_api::Summary;
use furrow_core::reconcile::preview::Outcome;
use furrow_core::{Checks, Verdict, printable, printable_lines};

/// The least room in which a text is worth showing.
const LEAST: usize = 600;
/// Kept free for the lines that say what was left out.
const RESERVE: usize = 300;
/// How many of the items with the same content are named in the table.
const NAMED: usize = 3;
const CUT: &str = "(cut to fit)";

/// One Stack or Release.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    /// Its name.
    pub name: String,
    /// The address of its page.
    pub link: Option<String>,
    /// What became of it.
    pub outcome: Outcome,
    /// How the checks before its plan went.
    pub checks: Checks,
    /// The counts of its changes, if it has any.
    pub summary: Option<Summary>,
    /// Why it failed or waits, and what else a reader should know.
    pub notes: Vec<String>,
    /// The engine's warnings, failed checks among them.
    pub warnings: Vec<String>,
    /// The id of its plan, if that can be approved.
    pub plan: Option<String>,
    /// Its diff, with or without colours. Items that differ only in their names, links and ids are shown together.
    pub diff: String,
}

/// A commit, and someone behind it.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribution {
    /// The commit.
    pub commit: String,
    /// The words between the two, such as `pushed by`.
    pub role: &'static str,
    /// Their name.
    pub user: String,
}

/// The work for one commit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// What was done, such as `plan of staging`.
    pub title: String,
    /// The commit.
    pub origin: Option<Attribution>,
    /// Markdown of Furrow's own, for the top.
    pub lead: Option<String>,
    /// The Stacks and Releases.
    pub items: Vec<Item>,
    /// Markdown of Furrow's own that names where to find what does not fit.
    pub elsewhere: String,
}

/// A short text as code, which is safe in a table's cell too.
pub fn code(text: &str) -> String {
    let text = printable(text).replace(['`', '|', '<', '>', '\\'], "\u{fffd}");
    format!("`{:.320}`", if text.trim().is_empty() { "-" } else { &text })
}

/// `text` as a block of code of at most `room` bytes. The indent, which the fence's own takes away,
/// keeps GitLab from finding a command such as `/merge` at the start of a line.
fn fenced(text: &str, room: usize) -> String {
    let text = anstream::adapter::strip_str(text).to_string();
    // Forges differ on long fences, so long runs are broken instead.
    let text = printable_lines(text.trim_matches('\n')).replace("```", "``\u{200b}`\u{200b}");
    let mut body: String = text.split('\n').map(|line| format!(" {line}\n")).collect();
    let room = room.saturating_sub(" ```diff\n ```\n".len());
    if body.len() > room {
        body.truncate(body.floor_char_boundary(room.saturating_sub(CUT.len() + 3)));
        body += &format!("\n {CUT}\n");
    }
    format!(" ```diff\n{body} ```\n")
}

fn word(verdict: Option<&Verdict>) -> &'static str {
    verdict.map_or("", |verdict| if verdict.passed { "Passed" } else { "**Failed**" })
}

impl Item {
    fn is_deleting(&self) -> bool {
        self.summary.is_some_and(|summary| summary.is_deleting())
    }

    fn rank(&self) -> impl Ord + use<> {
        (!self.is_deleting(), self.outcome)
    }

    fn notes(&self) -> String {
        let mut notes = self.notes.clone();
        notes.extend(self.checks.failures().map(Into::into));
        notes.extend(self.warnings.iter().map(|warning| format!("Warning: {warning}")));
        notes.join("\n")
    }

    fn is_quiet(&self) -> bool {
        self.outcome == Outcome::Unchanged && self.notes().is_empty()
    }

    /// All that it shows but its name, its link and its id.
    fn content(&self) -> String {
        format!("{:?}", (self.outcome, &self.checks, self.summary, self.notes(), &self.diff))
    }

    fn linked(&self) -> String {
        self.link
            .as_ref()
            .map_or(code(&self.name), |link| format!("[{}](<{link}>)", code(&self.name)))
    }
}

/// Items with the same content.
struct Group<'a> {
    /// Their places in the report.
    places: Vec<usize>,
    items: Vec<&'a Item>,
}

impl<'a> Group<'a> {
    /// Removals come first, and then failures.
    fn all(items: impl Iterator<Item = (usize, &'a Item)>) -> Vec<Self> {
        let (mut groups, mut known) = (Vec::<Self>::new(), HashMap::new());
        for (place, item) in items {
            let at = *known.entry(item.content()).or_insert(groups.len());
            groups.extend(
                (at == groups.len()).then(|| Self { places: Vec::new(), items: Vec::new() }),
            );
            groups[at].places.push(place);
            groups[at].items.push(item);
        }
        groups.sort_by_key(|group| group.items[0].rank());
        groups
    }

    /// The first few names.
    fn title(&self, name: impl Fn(&Item) -> String) -> String {
        let names = Vec::from_iter(self.items.iter().take(NAMED).map(|item| name(item))).join(", ");
        match self.items.len().saturating_sub(NAMED) {
            0 => names,
            more => format!("{names} and {more} more"),
        }
    }

    fn row(&self) -> String {
        let item = self.items[0];
        let each = if self.items.len() > 1 { ", each" } else { "" };
        let changes = item.summary.map(|summary| format!("{summary}{each}")).unwrap_or_default();
        let changes = if item.is_deleting() { format!("**{changes}**") } else { changes };
        let warned = if item.warnings.is_empty() { "" } else { ", **with warnings**" };
        let [format, validate] =
            [&item.checks.format, &item.checks.validate].map(|one| word(one.as_ref()));
        format!(
            "| {} | {:?}{warned} | {changes} | {format} | {validate} |\n",
            self.title(Item::linked),
            item.outcome
        )
    }

    /// Lists the group's plan ids, one on each line. If the title can't name all the items, those with no plan are
    /// listed too.
    fn members(&self) -> String {
        let line = |item: &&Item| match (&item.plan, self.items.len()) {
            (Some(id), 1) => Some(format!("Plan {id}\n")),
            (Some(id), _) => Some(format!("Plan {id} of {}\n", item.name)),
            (None, count) => (count > NAMED).then(|| format!("{}\n", item.name)),
        };
        self.items.iter().filter_map(line).collect()
    }

    /// Its notes, and then its diff, folded.
    fn section(&self, room: usize) -> String {
        const FOLD: [&str; 2] = ["\n<details><summary>Changes</summary>\n\n", "\n</details>\n"];
        let (item, mut text) =
            (self.items[0], format!("\n{}\n", self.title(|item| code(&item.name))));
        // Where room is short, a long list of names gives way to the changes.
        let (notes, diff) = match self.items.len() {
            1 => (item.notes(), self.members() + &item.diff),
            _ => (item.notes(), format!("{}\n{}", item.diff, self.members()).trim().into()),
        };
        if !notes.is_empty() {
            let share = room.saturating_sub(text.len() + 1) / if diff.is_empty() { 1 } else { 2 };
            text += &format!("\n{}", fenced(&notes, share));
        }
        if !diff.is_empty() {
            let room = room.saturating_sub(text.len() + FOLD.concat().len());
            text += &[FOLD[0], &fenced(&diff, room), FOLD[1]].concat();
        }
        if notes.is_empty() && diff.is_empty() { String::new() } else { text }
    }
}

/// How many of the first parts with these sizes fit in `room` bytes.
fn fitting(sizes: impl Iterator<Item = usize>, room: usize) -> usize {
    let ends = sizes.scan(0, |end, size| {
        *end += size;
        Some(*end)
    });
    ends.take_while(|end| *end <= room).count()
}

/// The page of the item that a reader should see first.
pub fn first_link(items: &[Item]) -> Option<String> {
    items.iter().min_by_key(|item| item.rank())?.link.clone()
}

impl Report {
    /// At most `limit` bytes, for a limit of 4 KiB or more.
    pub fn markdown(&self, limit: usize) -> String {
        self.fit(limit).0
    }

    /// Renders at most `limit` bytes of Markdown, and returns for each item whether all its text was included.
    pub(crate) fn fit(&self, limit: usize) -> (String, Vec<bool>) {
        let mut text = format!("### Furrow: {}\n", code(&self.title));
        if let Some(Attribution { commit, role, user }) = &self.origin {
            text +=
                &format!("\nCommit {}, {role} {}.\n", code(&format!("{commit:.12}")), code(user));
        }
        let lead = self.lead.as_deref().or(self.items.is_empty().then_some("Nothing is affected."));
        text.extend(lead.map(|lead| format!("\n{lead}\n")));
        let (quiet, others): (Vec<_>, Vec<_>) =
            self.items.iter().enumerate().partition(|(_, item)| item.is_quiet());
        let groups = Group::all(others.into_iter());
        if !groups.is_empty() {
            let rows = Vec::from_iter(groups.iter().map(Group::row));
            let shown = fitting(rows.iter().map(String::len), limit / 4);
            text += "\n| Name | Outcome | Changes | Format | Validate |\n|---|---|---|---|---|\n";
            text += &rows[..shown].concat();
            if shown < rows.len() {
                text += &format!(
                    "| {} more | | | | |\n",
                    groups[shown..].iter().map(|group| group.items.len()).sum::<usize>()
                );
            }
        }
        if !quiet.is_empty() {
            let mut names = Vec::from_iter(quiet.iter().map(|(_, item)| code(&item.name)));
            names.truncate(fitting(names.iter().map(String::len), limit / 16));
            names.extend(
                (names.len() < quiet.len()).then(|| format!("{} more", quiet.len() - names.len())),
            );
            text += &format!("\nNo changes: {}.\n", names.join(", "));
        }
        let (mut whole, sections) = (
            vec![true; self.items.len()],
            sections(&groups, limit.saturating_sub(text.len() + RESERVE)),
        );
        for (group, (section, is_whole)) in groups.iter().zip(sections) {
            text += &section;
            group.places.iter().for_each(|place| whole[*place] = is_whole);
        }
        if let count @ 1.. = whole.iter().filter(|is_whole| !**is_whole).count() {
            text +=
                &format!("\nThe details of {count} do not fit in full. See {}.\n", self.elsewhere);
        }
        (text, whole)
    }
}

/// Renders each group's section, and says whether it is complete. Short sections are kept whole and long ones share
/// the remaining room. If even that is too little, the last sections are left out.
fn sections(items: &[Group], mut room: usize) -> Vec<(String, bool)> {
    let mut all = Vec::from_iter(items.iter().map(|item| (item.section(usize::MAX), true)));
    let least = |(group, (whole, _)): (&Group, &(String, bool))| {
        whole.len().min(LEAST + group.title(|item| code(&item.name)).len())
    };
    let shown = fitting(items.iter().zip(&all).map(least), room);
    let mut by_size = Vec::from_iter(0..shown);
    by_size.sort_by_key(|&one| all[one].0.len());
    for (place, one) in by_size.into_iter().enumerate() {
        let share = room / (shown - place);
        if all[one].0.len() > share {
            all[one] = (items[one].section(share), false);
        }
        room = room.saturating_sub(all[one].0.len());
    }
    all[shown..].iter_mut().for_each(|left_out| *left_out = (String::new(), left_out.0.is_empty()));
    all
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    fn item(name: &str, outcome: Outcome, summary: Option<Summary>, text: &str) -> Item {
        let (notes, diff) = match summary {
            Some(_) => (Vec::new(), text.into()),
            None => (Vec::from_iter((!text.is_empty()).then(|| text.into())), String::new()),
        };
        Item { name: name.into(), outcome, summary, notes, diff, ..Item::default() }
    }

    fn report(items: Vec<Item>) -> Report {
        let origin = Some(Attribution {
            commit: "0123456789abcdef".into(),
            role: "pushed by",
            user: "tester".into(),
        });
        Report {
            title: "plan of prod".into(),
            origin,
            items,
            lead: None,
            elsewhere: "the log".into(),
        }
    }

    /// All that a Markdown reader finds outside code.
    fn outside_code(markdown: &str) -> String {
        let (mut outside, mut is_code) = (String::new(), false);
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => is_code = true,
                Event::End(TagEnd::CodeBlock) => is_code = false,
                Event::Code(_) => {}
                _ if is_code => {}
                event => outside += &format!("{event:?}"),
            }
        }
        outside
    }

    #[test]
    fn removals_come_first_and_failures_next() {
        let creates = Some(Summary { create: 1, ..Summary::default() });
        let deletes = Some(Summary { delete: 2, ..Summary::default() });
        let checks = Checks {
            format: Some(Err("tofu fmt would change a.tf".into()).into()),
            validate: Some(Ok(()).into()),
        };
        let report = report(vec![
            item("stack/dns", Outcome::Unchanged, None, ""),
            Item { checks, ..item("stack/net", Outcome::Planned, creates, "+ a.b (create)") },
            item("release/api", Outcome::Waiting, None, "Waits for stack/db"),
            item("stack/db", Outcome::Planned, deletes, "- a.c (delete)\n- a.d (delete)"),
            item("stack/iam", Outcome::Failed, None, "main.tf:1: Invalid expression"),
        ]);
        insta::assert_snapshot!(report.markdown(65_536));
    }

    #[test]
    fn two_hundred_stacks_fit_with_each_plan_shown_once_and_removals_first() {
        let of = |number: usize| {
            let (summary, diff) = match number {
                199 => {
                    (Summary { delete: 1, ..Summary::default() }, "- db.main (delete)".to_owned())
                }
                ..160 => (
                    Summary { update: 1, ..Summary::default() },
                    format!("~ tags.team = {}\n", number % 2).repeat(20),
                ),
                _ => (
                    Summary { update: 1, ..Summary::default() },
                    format!("~ size = {number}\n").repeat(2000),
                ),
            };
            Item {
                plan: Some(format!("{number:016x}")),
                ..item(&format!("stack/app-{number}"), Outcome::Planned, Some(summary), &diff)
            }
        };
        let (text, whole) = report((0..200).map(of).collect()).fit(65_536);
        assert!(text.len() <= 65_536 && whole[199]);
        assert_eq!(text.matches("~ tags.team = 0").count(), 20);
        assert!(text.contains("| `stack/app-0`, `stack/app-2`, `stack/app-4` and 77 more | Planned | 1 to update, each |"));
        assert!(
            text.find("`stack/app-199`") < text.find("`stack/app-0`")
                && text.find("db.main") < text.find("tags.team")
        );
        // Only a plan whose id is there counts as shown.
        assert!((0..200).all(|number| !whole[number] || text.contains(&format!("{number:016x}"))));
    }

    #[test]
    fn a_long_diff_is_cut_and_leaves_a_short_one_whole() {
        let (summary, long) = (Some(Summary::default()), "é line\n".repeat(20_000));
        let items = [("long", &*long), ("short", "the end")];
        let items = items.map(|(name, text)| item(name, Outcome::Planned, summary, text));
        let (text, whole) = report(items.into()).fit(8192);
        assert_eq!(whole, [false, true]);
        assert!((7800..=8192).contains(&text.len()), "{}", text.len());
        assert!(text.contains("the end") && text.contains(CUT));
    }

    const PARTS: [&str; 14] = [
        "`",
        "```",
        "~~~",
        "\n",
        "\r",
        " ",
        "|",
        "\\",
        "é",
        "\x1b[0m",
        "@mark",
        "/mark",
        "<mark>",
        "</details>",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_stays_code_and_within_the_limit(
            parts in prop::collection::vec((prop::collection::vec(prop::sample::select(&PARTS), 0..12), 1_usize..200), 1..30),
            limit in 4096_usize..20_000,
        ) {
            let texts = Vec::from_iter(parts.iter().map(|(parts, times)| parts.concat().repeat(*times)));
            let outcomes = [Outcome::Failed, Outcome::Planned, Outcome::Unchanged].into_iter().cycle();
            let items = texts.iter().zip(outcomes).map(|(text, outcome)| Item { diff: text.clone(), ..item(text, outcome, None, text) });
            let short = format!("{:.60}", texts[0]);
            let origin = Some(Attribution { commit: short.clone(), role: "by", user: short.clone() });
            let text = Report { title: short, origin, ..report(items.collect()) }.markdown(limit);
            prop_assert!(text.len() <= limit);
            prop_assert!(!outside_code(&text).contains("mark"));
            prop_assert!(!text.lines().any(|line| line.starts_with('/')));
        }
    }
}
