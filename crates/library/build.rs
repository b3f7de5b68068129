//! Rebuilds the library when a built-in YAML file is added, which `include_dir` doesn't notice.

fn main() {
    println!("cargo::rerun-if-changed=passes");
    println!("cargo::rerun-if-changed=pipelines");
}
