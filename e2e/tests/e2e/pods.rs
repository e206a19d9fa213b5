//! Furrow as its chart installs it, with the controller and the runners in real pods.

mod backups;
mod environments;
mod failover;
mod faults;
mod fronts;
mod install;
mod isolation;
mod losses;
mod profiles;
mod pull_requests;
mod remote;
mod requests;
mod roles;
mod rollouts;
mod starts;
mod warmth;
