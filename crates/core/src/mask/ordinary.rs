//! Values that the masker does not search for, because they are common and give access to nothing.
//!
//! A Secret often has a region, a port or a host name beside its password. Such a value is still hidden
//! wherever it comes from the Secret. But other text is not masked just because it is equal to that value.

use std::net::{IpAddr, SocketAddr};

const SWITCHES: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "null", "none"];
/// The longest number, which is enough for a port.
const MAX_DIGITS: usize = 5;
const DOMAINS: [&str; 14] = [
    "app", "cloud", "co", "com", "de", "dev", "eu", "internal", "io", "local", "net", "org", "svc",
    "uk",
];
/// The name of a cloud's region has one of these.
const DIRECTIONS: [&str; 5] = ["north", "south", "east", "west", "central"];
/// A value with one of these in its name is a credential.
const CREDENTIALS: [&str; 9] =
    ["SECRET", "TOKEN", "PASS", "PWD", "KEY", "CREDENTIAL", "AUTH", "PRIVATE", "SESSION"];
/// Any other environment variable whose name ends in one of these says where or as whom to work.
const SETTINGS: [&str; 17] = [
    "ACCOUNT",
    "ACCOUNT_ID",
    "CLIENT_ID",
    "ENV",
    "ENVIRONMENT",
    "HOST",
    "LOCATION",
    "NAMESPACE",
    "PROFILE",
    "PROJECT",
    "PROJECT_ID",
    "REGION",
    "ROLE_ARN",
    "STAGE",
    "SUBSCRIPTION_ID",
    "TENANT_ID",
    "ZONE",
];

/// Whether the text is a boolean, a small number, a version, a region, or an address with no credential.
pub fn is_ordinary(text: &str) -> bool {
    let text = text.trim();
    SWITCHES.contains(&text.to_ascii_lowercase().as_str())
        || is_small_number(text.trim_start_matches('-'))
        || is_version(text)
        || is_region(text)
        || is_address(text)
}

/// Whether an environment variable from a Secret is a setting, such as `ARM_SUBSCRIPTION_ID`, which
/// is in the id of every resource.
pub fn is_setting(name: &str) -> bool {
    SETTINGS.iter().any(|end| name.to_ascii_uppercase().ends_with(end)) && !is_credential(name)
}

/// Whether a variable or a key with this name holds a credential.
pub fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    CREDENTIALS.iter().any(|word| name.contains(word))
}

/// Whether the text is written as people write the name of a thing, such as `orders-db2`.
pub fn is_name(text: &str) -> bool {
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        word.len() <= 16 && letters.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    text.split(['-', '_', '.', '/']).all(is_word)
}

fn is_small_number(text: &str) -> bool {
    (1..=MAX_DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_version(text: &str) -> bool {
    let (numbers, label) = text.split_once('-').unwrap_or((text, ""));
    let numbers = Vec::from_iter(numbers.trim_start_matches('v').split('.'));
    (2..=4).contains(&numbers.len()) && numbers.into_iter().all(is_small_number) && is_name(label)
}

/// Such as `eu-west-1`, `us-east-1a`, `europe-west4-b`, `westeurope` or `eastus2`.
fn is_region(text: &str) -> bool {
    const AREAS: [&str; 13] = [
        "africa",
        "america",
        "asia",
        "australia",
        "brazil",
        "canada",
        "europe",
        "france",
        "germany",
        "india",
        "japan",
        "korea",
        "sweden",
    ];
    let words = text.split(|c: char| c == '-' || c.is_ascii_digit());
    let rest = |word: &str| {
        DIRECTIONS.iter().fold(word.to_owned(), |word, direction| word.replace(direction, ""))
    };
    let is_area = |rest: String| rest.len() <= 3 || AREAS.iter().any(|area| rest.ends_with(area));
    DIRECTIONS.iter().any(|direction| text.contains(direction))
        && text
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        && text.bytes().filter(u8::is_ascii_digit).count() <= 2
        && words.map(rest).all(is_area)
}

fn is_address(text: &str) -> bool {
    let (scheme, text) = text.split_once("://").unwrap_or(("", text));
    let (host, path) = text.split_once('/').unwrap_or((text, ""));
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| is_small_number(port))
        .map_or(host, |(name, _)| name);
    let is_host_name = name
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte))
        && (scheme.starts_with("http")
            || (!scheme.is_empty() && name != host)
            || name == "localhost"
            || name.rsplit_once('.').is_some_and(|(_, end)| DOMAINS.contains(&end)));
    let is_ip = host.parse::<IpAddr>().is_ok() || host.parse::<SocketAddr>().is_ok();
    // The path of a webhook's address is a credential.
    (is_host_name || is_ip) && (path.is_empty() || is_small_number(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_ordinary_and_credentials_are_not() {
        for text in [
            "true",
            "5432",
            "v1.30.2",
            "15.4-alpine",
            "eu-west-1",
            "us-gov-east-1a",
            "europe-west4-b",
            "westeurope",
            "eastus2",
            "10.0.0.0/16",
            "::1",
            "db.example.com:5432",
            "http://vault:8200/",
        ] {
            assert!(is_ordinary(text), "{text}");
        }
        for text in [
            "123456",
            "hunter2",
            "postgres://hunter22",
            "west-wing-password",
            "my.pass.word",
            "https://u:p@example.com",
            "https://hooks.example.com/T01/abcdef",
            "https://example.com?token=a",
            "eastwood",
            "west19841",
        ] {
            assert!(!is_ordinary(text), "{text}");
        }
        assert!(is_setting("ARM_SUBSCRIPTION_ID") && is_setting("GOOGLE_PROJECT"));
        assert!(!is_setting("AWS_ACCESS_KEY_ID") && !is_setting("PASSWORD_FOR_HOST"));
    }
}
