//! Each common mistake gets one diagnostic, with its cause, its place and a fix.

use crate::{main_of, pointed, read};

/// The text has just one error, at `place`, whose message and help together hold each of `words`.
fn assert_reports(text: &str, place: &str, words: &[&str]) {
    let errors = read(text).expect_err(text);
    let [error] = &errors[..] else { panic!("{text}\n{errors:#?}") };
    let Some(help) = &error.help else { panic!("{error:?} has no fix") };
    let said = format!("{}; {help}", error.message);
    assert_eq!(pointed(text, error), place, "{said}");
    assert!(words.iter().all(|word| said.contains(word)), "{text}\n{said}");
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    for (lines, place, words) in [
        ("y = rellu(x)", "rellu", ["`rellu`", "`relu`"]),
        ("hidden = neg(x)\ny = abs(hiden)", "hiden", ["not defined", "`hidden`"]),
        ("y = transpose(x, prem=[1, 0])", "prem", ["no attribute", "`perm`"]),
        ("y = cast(x, to=f166)", "f166", ["`to` can't be", "`f16`"]),
        ("y = cast(x, to=float16)", "float16", ["`float16`", "write `f16`"]),
        ("y = reduce(x, by=summ)", "summ", ["`by` can't be", "`'sum'`"]),
        ("y = reduce(x, by=everything)", "everything", ["use one of", "'sum'"]),
        ("y = reduce(x, by='summ')", "reduce(x, by='summ')", ["`by`", "`sum`"]),
    ] {
        assert_reports(&main_of(lines), place, &words);
    }
}

#[test]
fn a_function_that_is_called_like_an_op_is_told_apart() {
    for call in ["broadcast(x, shape=[4, 6])", "broadcast(x, [4, 6])"] {
        let words = ["no op called", "`broadcast(shape, shape)` is a function"];
        assert_reports(&main_of(&format!("y = {call}")), "broadcast", &words);
    }
}

#[test]
fn an_op_that_cannot_take_its_operands_says_why() {
    for (call, words) in [
        ("add(x)", ["1 operand", "add(a, b)"]),
        ("add(x, w)", ["(f32[4, 6], f32[6, 3])", "broadcast"]),
        ("add(x, i)", ["element types differ", "cast"]),
        ("sqrt(i)", ["floats", "cast"]),
        ("matmul(w, x)", ["3 columns", "4 rows"]),
        ("reshape(x)", ["needs the attribute `shape`", "shape=…"]),
        ("reshape(x, shape=[5, 5])", ["24 elements", "[5, 5]"]),
        ("concat(x, x, axis=2)", ["`axis`", "rank is 2"]),
        ("transpose(x, perm=[0, 0])", ["`perm`", "distinct"]),
        ("gather(x, w)", ["integers", "cast"]),
        ("conv(x, w)", ["rank", "at least 3"]),
        ("expand(x, shape=[1099511627776, 4, 6])", ["2^40", "smaller"]),
    ] {
        assert_reports(&main_of(&format!("y = {call}")), call, &words);
    }
}

#[test]
fn a_faulty_line_is_reported_once() {
    for (lines, place, words) in [
        ("y = x + x", "x", ["tensor", "add(a, b)"]),
        ("y = add(i, 0.5)", "0.5", ["not a value of i64", "cast"]),
        ("y = reshape(x, [24])", "[24]", ["not a tensor", "name the attribute"]),
        ("y: f32[6, 4] = neg(x)", "f32[6, 4]", ["is f32[4, 6]", "correct the type"]),
        ("y = neg(x)\ny = abs(x)", "y", ["defined twice", "name of its own"]),
        ("y = neg(z)\nz = abs(x)", "z", ["`z` is defined below", "move"]),
        ("y, z = neg(x)", "neg(x)", ["one result", "one name"]),
        ("neg(x)\ny = abs(x)", "neg(x)", ["never named", "name ="]),
        ("y = neg(x) over x", "main", ["storage", "`plan`"]),
        ("a = oops(x)\nb = neg(a)\ny = fused { add(a, b) }", "oops", ["`oops`", "op"]),
        ("whole y(x: f32[4, 6]) = neg(x)", "y", ["`y`", "pieces"]),
        (
            "whole h(x: f32[4, 6]) = neg(x)\ny = piece h[0:2, 0:6](x)",
            "piece h[0:2, 0:6](x)",
            ["f32[4, 6]", "f32[2, 6]"],
        ),
        (
            "whole h(x: f32[4, 6]) = cum_sum(x, axis=1)\ny = piece h[0:2, 0:3](x)",
            "piece h[0:2, 0:3](x)",
            ["no piece", "one axis"],
        ),
    ] {
        assert_reports(&main_of(lines), place, &words);
    }
}

#[test]
fn a_faulty_outline_is_reported_once() {
    for (text, place, words) in [
        (
            "graph model(x: f32[2]) { return x }",
            "model",
            ["no graph called `main`", "name the graph"],
        ),
        ("graph main(x: f32[2]) { return x, x }", "x", ["two outputs", "as z"]),
        ("graph main(x: f32[2]) { return neg(x) }", "(", ["takes names", "line of its own"]),
        ("graph main(x: f32[2]) {\n y = neg(x)\n}", "}", ["`return`", "end the graph"]),
        (
            "graph main(x: f32[2]) {\n y = neg(x)\n retrun y\n}",
            "retrun",
            ["`retrun`", "did you mean `return`"],
        ),
        ("graph main(x: float[2]) { return x }", "float", ["`float`", "f32"]),
    ] {
        assert_reports(text, place, &words);
    }
}

#[test]
fn independent_mistakes_are_all_reported() {
    let text = main_of("a = oops(x)\nb = = 3\nc = sqrt(i)\ny = add(a, add(b, c))");
    let places: Vec<_> =
        read(&text).unwrap_err().iter().map(|error| pointed(&text, error)).collect();
    assert_eq!(places, ["=", "oops", "sqrt(i)"]);
}

#[test]
fn a_broken_line_hides_no_misspelling_in_its_readers() {
    let text = main_of(
        "hidden = neg(\n\
         b = rleu(hidden)\n\
         c = add(b, hiden)\n\
         d = transpose(c, prem=[0])\n\
         yy = add(d, x)",
    );
    let errors = read(&text).unwrap_err();
    let typos = errors[1..]
        .iter()
        .map(|error| (pointed(&text, error), &*error.typo.as_ref().unwrap().meant));
    assert_eq!(
        Vec::from_iter(typos)[..3],
        [("rleu", "relu"), ("hiden", "hidden"), ("prem", "perm")]
    );
    assert_eq!(pointed(&text, &errors[4]), "y");
}

#[test]
fn a_use_above_the_definition_is_no_typo() {
    let below = "\ngraph rell(a: f32[4, 6]) { return a }";
    for (text, said) in [
        (main_of("h1 = neg(x)\ny = add(h1, h2)\nh2 = abs(x)"), "`h2` is defined below"),
        (main_of("y = neg(y)"), "the line that defines it"),
        (main_of("y = neg(rell(x))") + below, "`rell` is defined below"),
        (main_of("y = main(x)"), "can't call itself"),
    ] {
        let [error] = &read(&text).unwrap_err()[..] else { panic!("{text}") };
        assert!(error.message.contains(said), "{error:?}");
        assert_eq!(error.labels.len(), 2, "{error:?}");
        assert_eq!(error.typo, None);
    }
}

#[test]
fn a_call_of_a_broken_graph_is_no_second_mistake() {
    let text = format!(
        "graph f(a: f32[4, 6]) {{\nb = oops(a)\nreturn b\n}}\n{}",
        main_of("y = neg(f(x))")
    );
    assert_reports(&text, "oops", &["no op"]);
}
