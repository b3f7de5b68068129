//! `include_dir` doesn't notice new files by itself.

fn main() {
    println!("cargo::rerun-if-changed=passes");
    println!("cargo::rerun-if-changed=pipelines");
}
