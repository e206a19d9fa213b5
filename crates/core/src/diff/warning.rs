//! What an engine says of a plan that does not stop it.

use furrow_api::Reason;
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::formats::text::shortened;

/// A warning of the engine's, such as a failed check or a deprecated argument. It is masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    /// Where it is and what it is, on one line.
    pub summary: String,
    /// The engine's explanation, and then the code and its values.
    pub detail: String,
}

impl Warning {
    /// The most that a plan keeps.
    const MOST: usize = 100;
    /// The most that a status lists.
    const MOST_LISTED: usize = 10;
    const MAX_DETAIL: usize = 2048;

    /// The warnings within their limits, and each only once. The last one says how many are left out.
    pub fn bounded(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut kept, mut more) = (Vec::new(), 0);
        for Self { summary, detail } in all {
            let (summary, detail) = (shortened(summary, 1024), shortened(detail, Self::MAX_DETAIL));
            let warning = Self { summary, detail };
            if kept.len() == Self::MOST {
                more += 1;
            } else if !kept.contains(&warning) {
                kept.push(warning);
            }
        }
        if more > 0 {
            let summary = format!("{more} more warnings are in the plan's log");
            kept.push(Self { summary, detail: String::new() });
        }
        kept
    }

    /// A line for each of the first few, for a status. They are sorted, since the engine's order changes.
    pub fn listed(all: &[Self]) -> Vec<String> {
        let line = |warning: &Self| {
            let explanation = warning.detail.split("\n\n").next().unwrap_or_default();
            let line = [&warning.summary, explanation].join(": ");
            Problem::new(Reason::PlanFailed, line.trim_end_matches(": ")).message
        };
        let mut lines = Vec::from_iter(all.iter().map(line));
        lines.sort();
        if lines.len() > Self::MOST_LISTED {
            let more = lines.split_off(Self::MOST_LISTED).len();
            lines.push(format!("The plan has {more} more warnings, which are in its log"));
        }
        lines
    }
}
