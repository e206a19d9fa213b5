//! Generates the protocol's code, with no need for `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    let descriptors = protox::compile(["runner.proto"], ["proto"])?;
    // These carry secrets, so they can't be printed.
    let secret = [".furrow.runner.v1.Order", ".furrow.runner.v1.Chunk"];
    Ok(tonic_prost_build::configure().skip_debug(secret).compile_fds(descriptors)?)
}
