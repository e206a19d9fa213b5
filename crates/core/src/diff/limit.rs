//! Keeping a diff within what a ConfigMap holds, and saying what that leaves out.

use furrow_api::ChangeAction;
use serde::Serialize;

use super::{Diff, Entry, Field, Stored};

const CUT: &str = "\n(The rest of the engine's text is left out: the diff is at its limit.)\n";

impl Diff {
    /// As JSON.
    pub(super) const MAX_BYTES: usize = 4 * 1024 * 1024;

    /// Whether it leaves out no change, no field and no part of a value.
    pub fn is_whole(&self) -> bool {
        let is_whole =
            |entry: &Entry| entry.omitted_fields == 0 && !entry.fields.iter().any(Field::is_cut);
        self.omitted == 0 && self.changes.iter().all(is_whole)
    }

    /// The diff, with what deserves the closest look first, and no larger than can be stored. Room
    /// goes first to naming every change, then to fields, and last to the engine's text.
    pub fn bounded(mut self) -> Self {
        self.changes.sort_by_key(|entry| match entry.action {
            ChangeAction::Unrecognized => 0,
            ChangeAction::Delete | ChangeAction::Replace | ChangeAction::Forget => 1,
            ChangeAction::Invoke => 2,
            _ => 3,
        });
        let mut room = Self::MAX_BYTES;
        loop {
            let diff = self.within(Room(room));
            if room <= Stored::MAX_BYTES || Stored::of(&diff).is_ok_and(|stored| stored.fits()) {
                return diff;
            }
            room = (room / 2).max(Stored::MAX_BYTES);
        }
    }

    fn within(&self, mut room: Room) -> Self {
        room.take(&(&self.notes, &self.warnings));
        let mut changes = room.take_names(&self.changes);
        room.take_fields(&mut changes, &self.changes);
        let mut outside = room.take_names(&self.outside);
        room.take_fields(&mut outside, &self.outside);
        let mut notes = self.notes.clone();
        if let count @ 1.. = self.outside.len() - outside.len() {
            notes.push(format!(
                "{count} changes made outside are not shown: the diff is at its limit"
            ));
        }
        Self {
            plan: self.plan.clone(),
            summary: self.summary,
            omitted: self.changes.len() - changes.len(),
            changes,
            outside,
            notes,
            warnings: self.warnings.clone(),
            verdicts: self.verdicts.clone(),
            engine_text: self.engine_text.as_ref().map(|text| room.take_lines(text)),
        }
    }
}

/// The bytes that are left.
struct Room(usize);

impl Room {
    /// Takes the room for the value, if there is enough.
    fn take(&mut self, value: &impl Serialize) -> bool {
        let size = serde_json::to_vec(value).map_or(0, |bytes| bytes.len() + 1);
        self.0.checked_sub(size).map(|left| self.0 = left).is_some()
    }

    fn take_names(&mut self, all: &[Entry]) -> Vec<Entry> {
        let name = |entry: &Entry| Entry {
            address: entry.address.clone(),
            notes: entry.notes.clone(),
            identity: entry.identity.clone(),
            fields: Vec::new(),
            imported: Vec::new(),
            omitted_fields: entry.fields.len() + entry.imported.len(),
            ..*entry
        };
        all.iter().map(name).take_while(|entry| self.take(entry)).collect()
    }

    fn take_fields(&mut self, names: &mut [Entry], all: &[Entry]) {
        for (entry, whole) in names.iter_mut().zip(all) {
            entry.fields.extend(whole.fields.iter().filter(|field| self.take(field)).cloned());
            entry.imported.extend(whole.imported.iter().filter(|field| self.take(field)).cloned());
            entry.omitted_fields -= entry.fields.len() + entry.imported.len();
        }
    }

    fn take_lines(&mut self, text: &str) -> String {
        let kept: String = text.split_inclusive('\n').take_while(|line| self.take(line)).collect();
        if kept.len() < text.len() { kept + CUT } else { kept }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::Shown;
    use crate::{Masker, Secrets};

    /// Builds and bounds a diff of `count` changes with one field each. The last change is a deletion.
    fn bounded(count: usize, text: fn(usize) -> String) -> Diff {
        let masker = Masker::new(&Secrets::default());
        let entry = |number: usize| {
            let address = format!("module.zone.aws_route53_record.all[\"{}\"]", text(number));
            let action =
                if number == count - 1 { ChangeAction::Delete } else { ChangeAction::Create };
            let after = Some(Shown::String(text(number)));
            let fields = vec![Field { path: "p".into(), after, ..Field::default() }];
            Entry { fields, ..Entry::new(&address, action, &masker) }
        };
        let engine_text = Some((0..count).map(|number| text(number) + "\n").collect());
        let changes = (0..count).map(entry).collect();
        let diff = Diff { changes, engine_text, ..Diff::default() }.bounded();
        let stored = Stored::of(&diff).unwrap();
        assert!(stored.text().len() < 800 * 1024);
        assert!(stored.read().as_ref() == Some(&diff));
        assert_eq!(diff.changes[0].action, ChangeAction::Delete);
        assert_eq!(diff.changes.len() + diff.omitted, count);
        assert!(diff.changes.iter().all(|entry| entry.fields.len() + entry.omitted_fields == 1));
        diff
    }

    #[test]
    fn a_plan_of_ten_thousand_resources_is_shown_whole() {
        assert!(bounded(10_000, |number| format!("host-{number}.example.com")).is_whole());
    }

    #[test]
    fn a_huge_plan_fits_a_config_map_and_still_names_its_deletions() {
        let noise = |number: usize| crate::Digest::of(number.to_string()).as_str().to_owned();
        let diff = bounded(20_000, noise);
        assert!(diff.omitted > 0 && diff.engine_text.unwrap().ends_with(CUT));
    }
}
