//! `furrow crds`

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Also print the admission policy that holds a Run's decision to the user who makes it
    #[arg(long)]
    with_policy: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let policy = if args.with_policy { furrow_api::admission_policy() } else { Vec::new() };
    for object in furrow_api::crds().iter().chain(&policy) {
        anstream::print!("---\n{}", serde_saphyr::to_string(object)?);
    }
    Ok(())
}
