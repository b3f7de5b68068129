//! `--state`, and the state of a runner.

use tuck::{Compiler, Runner, Tensor};

use super::{Folder, floats};

/// Running totals of `x` and of its squares.
const TOTALS: &str = "graph main(x: f32[2], `old.sum`: f32[2], `old.squares`: f32[2]) {
  `new.sum` = add(`old.sum`, x)
  `new.squares` = add(`old.squares`, mul(x, x))
  y = sub(`new.squares`, `new.sum`)
  count = cast(x, to=i32)
  return y, `new.sum`, `new.squares`, count
}
";

fn elements(folder: &Folder, path: &str) -> Vec<f32> {
    npyz::NpyFile::new(&folder.read(path)[..]).unwrap().into_vec().unwrap()
}

fn totals() -> Folder {
    let folder = Folder::with(TOTALS);
    folder.write("in/x.npy", floats("(2,)", &[2.0, 3.0]));
    folder
}

#[test]
fn state_leaves_the_ports_and_lasts_through_repeats_and_files() {
    let folder = totals();
    let run = "run a.tuck --state old.*=new.* --inputs in --outputs out";
    folder.succeeds(&format!("{run} --repeat 3 --save-state kept"));
    assert_eq!(folder.list("out"), ["count.npy", "y.npy"]);
    assert_eq!(elements(&folder, "out/y.npy"), [6.0, 18.0]);

    folder.succeeds(&format!("{run} --load-state kept --save-state kept"));
    assert_eq!(folder.list("kept"), ["old.squares.npy", "old.sum.npy"]);
    assert_eq!(elements(&folder, "kept/old.sum.npy"), [8.0, 12.0]);
}

#[test]
fn a_pipeline_ties_state_and_a_next_value_can_be_returned_too() {
    let folder = totals();
    folder.write("p.yaml", "extends: default\nstate: { \"old.*\": \"new.*\" }\n");
    folder.succeeds(
        "run a.tuck --pipeline p.yaml --return new.sum --repeat 2 --inputs in --outputs out",
    );
    assert_eq!(folder.list("out"), ["new.sum.npy"]);
    assert_eq!(elements(&folder, "out/new.sum.npy"), [4.0, 6.0]);

    // What was printed under the pipeline has its state already.
    folder.write("b.tuck", folder.succeeds("compile a.tuck --pipeline p.yaml --emit program"));
    assert!(folder.succeeds("verify b.tuck --pipeline p.yaml --c").contains("3 frames"));
}

#[test]
fn reports_show_state_and_point_out_what_looks_like_it() {
    let folder = totals();
    assert!(folder.succeeds("compile a.tuck").contains("try `--state 'old.*=new.*'`"));

    let compile = "compile a.tuck --state old.*=new.*";
    assert!(folder.succeeds(compile).contains("in 2 tensors; updated in place"));
    let json = folder.succeeds(&format!("{compile} --emit json"));
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["inputs"].as_array().unwrap().len(), 1);
    assert_eq!(json["state"][1]["name"], "old.squares");

    folder.succeeds(&format!("{compile} --emit c -o c"));
    let header = String::from_utf8(folder.read("c/model.h")).unwrap();
    let offset = format!("#define MODEL_STATE_OLD_SQUARES_OFFSET {}\n", json["state"][1]["offset"]);
    assert!(header.contains(&offset) && header.contains("const void *weights"), "{header}");
}

#[test]
fn a_tie_that_cannot_be_made_is_refused_by_name() {
    let folder = totals();
    let refuses = |ties: &str, wanted| folder.refuses(&format!("compile a.tuck {ties}"), &[wanted]);
    refuses("--state old.sun=new.sum", "did you mean `old.sum`");
    refuses("--state old.sum=total", "no output called `total`");
    refuses("--state past.*=new.*", "no input matches `past.*`");
    refuses("--state old.*=next.*", "there is no output `next.sum`");
    refuses("--state old.*=y", "one `*` on each side");
    refuses("--state old.sum=count", "`old.sum` is f32[2], but its next value `count` is i32[2]");
    refuses("--state old.*=new.* --state old.sum=y", "tied to both `new.sum` and `y`");
    refuses("--state old.sum=new.sum --fix old.sum=0", "`old.sum` is fixed");
}

/// A runner that overwrites its state of this many elements, and only then checks an index.
fn fallible(elements: usize) -> Runner {
    let text = format!(
        "graph main(at: i64[1], h: state f32[{elements}]) {{
           next = add(h, 1.0)
           y = gather(next, at)
           return y, next into h
         }}"
    );
    let compiler =
        Compiler::new().file("p.yaml", "passes: [inplace, lower, pack]").pipeline("p.yaml");
    compiler.compile_text(&text).unwrap().runner().build().unwrap()
}

fn read_at(runner: &mut Runner, index: i64) -> Result<f32, tuck::Error> {
    let outputs = runner.run(&[("at", &Tensor::new(&[1], &[index]).unwrap())])?;
    Ok(outputs["y"].to_vec::<f32>()[0])
}

#[test]
fn a_refused_call_leaves_the_state_as_it_was() {
    let mut runner = fallible(2);
    let tens = Tensor::new(&[2], &[10.0f32, 20.0]).unwrap();
    runner.set_state(&[("h", &tens)]).unwrap();

    assert!(runner.run(&[]).is_err());
    assert!(runner.run(&[("at", &tens)]).is_err());
    assert!(runner.run(&[("h", &tens)]).unwrap_err().to_string().contains("`h` is state"));
    assert!(read_at(&mut runner, 2).is_err());
    assert!(runner.set_state(&[("h", &Tensor::new(&[1], &[0.0f32]).unwrap())]).is_err());
    let zeros = Tensor::new(&[2], &[0.0f32; 2]).unwrap();
    assert!(runner.set_state(&[("h", &zeros), ("k", &zeros)]).is_err());

    assert_eq!(runner.state().unwrap()["h"].to_vec::<f32>(), [10.0, 20.0]);
    assert_eq!(read_at(&mut runner, 1).unwrap(), 21.0);
}

#[test]
fn a_large_state_that_a_failed_run_has_overwritten_must_be_reset() {
    let mut runner = fallible(1 << 17);
    assert!(read_at(&mut runner, 1 << 17).is_err());
    let refusal = read_at(&mut runner, 0).unwrap_err().to_string();
    assert!(refusal.contains("`h` was overwritten"), "{refusal}");
    assert!(runner.state().is_err());

    runner.reset();
    assert_eq!(read_at(&mut runner, 0).unwrap(), 1.0);
}
