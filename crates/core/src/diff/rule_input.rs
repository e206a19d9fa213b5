//! A change as a rule sees it.

use furrow_api::ChangeAction;

use crate::Json;

/// One change as rules see it. `sides` has the values before and after, and which are not known yet.
pub fn change_for_rules(address: &str, kind: &str, action: ChangeAction, sides: [Json; 3]) -> Json {
    let words = [address.into(), kind.into(), action.verb()].map(Json::String);
    let names = ["address", "type", "action", "before", "after", "unknown"].map(String::from);
    Json::Object(names.into_iter().zip(words.into_iter().chain(sides)).collect())
}
