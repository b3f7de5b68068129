//! Where results go, and what is left when they can't get there.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};

use super::{Folder, NEGATION, floats, npy};

const RUN: &str = "run a.tuck --inputs in --outputs out";

/// Runs a shell script in which `$0` is tuck.
fn shell(folder: &Folder, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_tuck")]).current_dir(folder.root());
    command
}

fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let Output { status, stderr, .. } = command.output().unwrap();
    (status.code(), String::from_utf8(stderr).unwrap())
}

#[test]
fn a_name_that_looks_encoded_has_a_file_of_its_own() {
    let folder = Folder::with(
        "graph main(`p/q`: f32[1], `p%2Fq`: f32[1]) {\n  `a/b` = neg(`p/q`)\n  `a%2Fb` = \
         neg(`p%2Fq`)\n  return `a/b`, `a%2Fb`, `a/b` as `50%`, `a/b` as `..`, `a/b` as `/x`\n}\n",
    );
    folder.write("in/p%2Fq.npy", floats("(1,)", &[1.0])).refuses(RUN, &["p%252Fq.npy` is missing"]);
    folder.write("in/p%252Fq.npy", floats("(1,)", &[2.0])).succeeds(RUN);
    assert_eq!(folder.list("out"), ["%2Fx.npy", "...npy", "50%.npy", "a%252Fb.npy", "a%2Fb.npy"]);
    assert!(folder.read("out/a%2Fb.npy").ends_with(&(-1f32).to_le_bytes()));
    assert!(folder.read("out/a%252Fb.npy").ends_with(&(-2f32).to_le_bytes()));
}

#[test]
fn a_name_too_long_for_a_file_is_refused() {
    let folder =
        Folder::with(&NEGATION.replace("return y", &format!("return x, y as {}", "y".repeat(300))));
    folder
        .write("in/x.npy", floats("(2, 3)", &[0.0; 6]))
        .refuses(RUN, &["rename that in the model"]);
    assert_eq!(folder.list("."), ["a.tuck", "in"]);
}

#[test]
fn an_output_replaces_a_link_but_a_named_path_follows_it() {
    let folder = Folder::with(NEGATION);
    folder
        .write("in/x.npy", floats("(2, 3)", &[0.0; 6]))
        .write("out/keep", "")
        .write("other", "as it was");
    let path = |file: &str| folder.path(file);
    symlink("../other", path("out/y.npy")).unwrap();
    folder.succeeds(RUN);
    assert_eq!(folder.read("other"), b"as it was");

    symlink("other", path("link")).unwrap();
    fs::set_permissions(path("other"), PermissionsExt::from_mode(0o600)).unwrap();
    folder.succeeds("compile a.tuck -o link");
    assert_eq!(folder.read("other"), folder.succeeds("compile a.tuck").as_bytes());
    assert!(
        path("link").is_symlink()
            && fs::metadata(path("other")).unwrap().permissions().mode() & 0o777 == 0o600
    );
}

/// The devices are reached by links of the test's own, so that a fault could replace only those.
#[test]
fn a_result_can_go_to_a_device_or_a_pipe() {
    let folder = Folder::with(NEGATION);
    let summary = folder.succeeds("compile a.tuck");
    for device in ["null", "stdout", "stderr"] {
        symlink(format!("/dev/{device}"), folder.path(device)).unwrap();
    }
    assert_eq!(folder.tuck("compile a.tuck -o null", 0), ["", ""]);
    assert_eq!(folder.tuck("compile a.tuck -o stdout", 0), [&summary, ""]);
    assert_eq!(folder.tuck("compile a.tuck -o stderr", 0), ["", &summary]);
    let script = "echo first > log && $0 compile a.tuck -o stdout >> log && \
                  mkfifo pipe && { cat pipe >> log & $0 compile a.tuck -o pipe; wait; }";
    assert_eq!(outcome(&mut shell(&folder, script)), (Some(0), String::new()));
    assert_eq!(folder.read("log"), format!("first\n{summary}{summary}").as_bytes());
}

#[test]
fn a_closed_or_full_stream_changes_no_status() {
    let folder = Folder::with(NEGATION);
    folder
        .write("in/x.npy", floats("(2, 3)", &[0.0; 6]))
        .write("p.csv", "id,lower,upper,size\na,0,1,4\n");
    let closed = || {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Stdio::from(writer)
    };
    let full =
        || File::options().write(true).open("/dev/full").map_or_else(|_| closed(), Stdio::from);
    let commands = [
        (RUN, 0),
        ("compile a.tuck", 0),
        ("pack p.csv", 0),
        ("--help", 0),
        ("compile b.tuck", 1),
        ("compile", 2),
    ];
    for (arguments, status) in commands {
        for errors in [closed(), full()] {
            let ended = shell(&folder, &format!("exec $0 {arguments}"))
                .stdout(closed())
                .stderr(errors)
                .status();
            assert_eq!(ended.unwrap().code(), Some(status), "{arguments}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_a_failure() {
    for arguments in ["--version", "--help", "list ops"] {
        let (status, errors) =
            outcome(&mut shell(&Folder::with(NEGATION), &format!("$0 {arguments} > /dev/full")));
        assert!(status == Some(1) && errors.contains("can't write"), "{arguments}: {errors}");
    }
}

#[test]
fn a_full_disk_leaves_things_as_they_were() {
    let folder =
        Folder::with("graph main(x: f32[1]) {\n  y = expand(x, shape=[9999])\n  return x, y\n}\n");
    folder.write("in/x.npy", floats("(1,)", &[1.0])).write("page", "as it was");
    for (blocks, arguments) in [
        (1, "run a.tuck --inputs in --outputs deep/out"),
        (1, "compile a.tuck --emit html -o page"),
        (1, "compile a.tuck --emit c -o c"),
        (0, "init project"),
    ] {
        let (status, errors) =
            outcome(&mut shell(&folder, &format!("ulimit -f {blocks}; exec $0 {arguments}")));
        assert!(status == Some(1) && errors.contains("can't write"), "{arguments}: {errors}");
        assert_eq!(folder.list("."), ["a.tuck", "in", "page"]);
    }
    assert_eq!(folder.read("page"), b"as it was");
}

/// However late the signal comes, the outputs are all there or none is.
#[test]
fn an_interrupt_leaves_no_part_of_a_result() {
    const OUTPUTS: usize = 100;
    let names: Vec<_> = (0..OUTPUTS).map(|index| format!("y as y{index}")).collect();
    let text = format!(
        "graph main(x: f32[1]) {{\n  y = expand(x, shape=[30000])\n  return {}\n}}\n",
        names.join(", ")
    );
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let folder = Folder::with(&text);
        folder.write("in/x.npy", floats("(1,)", &[1.0]));
        let mut tuck =
            shell(&folder, &format!("exec $0 {RUN}")).stderr(Stdio::null()).spawn().unwrap();
        while folder.list("out").is_empty() {
            assert!(tuck.try_wait().unwrap().is_none_or(|status| status.success()));
            std::thread::yield_now();
        }
        if tuck.try_wait().unwrap().is_none() {
            // SAFETY: the call takes no pointer, and the child has not been reaped, so the id is
            // still its own.
            unsafe { libc::kill(tuck.id() as libc::pid_t, signal) };
        }
        let status = tuck.wait().unwrap();
        let left = folder.list("out");
        assert!(status.success() || status.signal() == Some(signal), "{status}");
        let is_whole = left.len() == OUTPUTS && left.iter().all(|file| file.ends_with(".npy"));
        assert!(is_whole || left.is_empty() && !status.success(), "{left:?}");
    }
}

#[test]
fn npy_headers_as_any_writer_may_spell_them() {
    let folder = Folder::with("graph main(x: i16[2]) {\n  y = neg(x)\n  return y\n}\n");
    for (major, fields) in [
        (1, "{'descr': '=i2', 'fortran_order': False, 'shape': (2L,), }  \n"),
        (2, "{\"shape\":(2,),\"fortran_order\":True,\"descr\":\"|i2\"}\n"),
        (3, "{ 'descr' : 'i2' , 'fortran_order' : False , 'shape' : ( 2 , ) }"),
    ] {
        let length = &(fields.len() as u32).to_le_bytes()[..if major == 1 { 2 } else { 4 }];
        folder.write(
            "in/x.npy",
            [b"\x93NUMPY", &[major, 0][..], length, fields.as_bytes(), &[1, 0, 0, 1]].concat(),
        );
        folder.succeeds(RUN);
        assert_eq!(
            folder.read("out/y.npy")[128..],
            [(-1i16).to_le_bytes(), (-256i16).to_le_bytes()].concat(),
            "{fields}"
        );
    }
}

#[test]
fn npy_files_that_are_refused_by_name() {
    let folder = Folder::with(NEGATION);
    let header = |text: &str| {
        [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
    };
    for (file, cause) in [
        (b"\x93NUMPY\x04\x00\0\0\0\0".to_vec(), "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "over the limit"),
        (b"\x93NUMPY\x01\x00\x76\x00{'descr'".to_vec(), "cut short within its header"),
        (b"PK\x03\x04".to_vec(), "`numpy.savez`"),
        (header(&format!("{{'descr': {}", "(".repeat(9000))), "damaged header"),
        (
            header("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (2, 3)}"),
            "holds records",
        ),
        (npy("|O", "False", "(2, 3)", &[]), "'|O'"),
        (npy("<f4", "False", "(-2, 3)", &[]), "`-2` is not an extent"),
        (npy("<f4", "False", "(4294967296, 4294967296, 6)", &[]), "too large"),
    ] {
        folder.write("in/x.npy", file).refuses(RUN, &[cause]);
    }
    assert!(shell(&folder, "rm in/x.npy && mkfifo in/x.npy").status().unwrap().success());
    folder.refuses(RUN, &["it is not a file"]);
}

#[test]
fn any_byte_but_zero_is_true_in_a_weight_too() {
    let folder = Folder::with(
        "graph main(x: bool[3], w: weight bool[3]) {\n  y = equal(x, w)\n  return y\n}\n",
    );
    let file = |bytes: [u8; 3]| npy("|b1", "False", "(3,)", &bytes);
    folder.write("in/x.npy", file([1, 4, 0])).write("in/w.npy", file([2, 0, 0])).succeeds(RUN);
    assert!(folder.read("out/y.npy").ends_with(&[1, 0, 1]));
}
