//! Packing problems, and tensors.

use std::sync::LazyLock;

use tuck::cli::{Npy, PackingProblem};
use tuck_pack::Limits;

use super::{Sample, damage_bytes, fuzz, text};
use crate::commands::folder::{Folder, npy};

fn words(list: &str) -> Vec<String> {
    list.split(' ').map(String::from).collect()
}

#[test]
fn csv() {
    static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
        words(
            "id lower upper size alignment group position offset 1KiB 1.5MB 99999999GiB \
             g \"a,\nb\"",
        )
    });
    let samples = [
        ("plain rows", "id,lower,upper,size\na,0,3,4\nb,3,9,4\nc,0,9,5\nd,2,4,64\ne,8,21,3\n"),
        (
            "groups",
            "id,lower,upper,size,alignment,group,position\r\na,0,2,16,8,g,0\r\nb,1,4,16,8,g,16\r\n\
             \"c é\",0,3,5,4,,\r\nd,2,5,1KiB,64,h,3\r\ne,3,4,7,64,h,2048\r\nf,1,5,9,3,,\r\n",
        ),
    ];
    fuzz(300, samples.map(|(name, text)| Sample::new(name, text)).into(), |fuzzer, text| {
        let damaged =
            String::from_utf8_lossy(&text::damage(&mut fuzzer.rng, text, &WORDS)).into_owned();
        fuzzer.set_file("problem.csv", damaged.clone());
        let problem = PackingProblem::read(&"problem.csv".into(), &damaged)?;
        let limits = Limits::new(fuzzer.rng.choice([None, Some(0), Some(80)]).unwrap(), 20_000);
        let solved = problem.solved(&tuck_pack::pack(&problem.groups, limits).offsets)?;
        assert_eq!(
            PackingProblem::read(&"solved.csv".into(), &solved).unwrap().groups,
            problem.groups
        );
        Ok(())
    });
}

#[test]
fn npy_files() {
    static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
        words("True False None descr shape f2 f16 i0 u8 b1 c8 O U3 f999 2L [('a','<f4')] *a")
    });
    let samples = [
        ("<f4", "False", "(2, 3)"),
        (">i2", "True", "(2, 1, 3)"),
        ("|b1", "True", "(4,)"),
        ("<f8", "False", "()"),
    ];
    let sample = |(descr, order, shape)| {
        Sample::new(format!("{descr} {shape}"), npy(descr, order, shape, &[7; 48]))
    };
    fuzz(150, samples.map(sample).into(), |fuzzer, file| {
        // The two bytes after the start give the length of the header's fields.
        let start = &file[..8];
        let fields = str::from_utf8(&file[10..128]).unwrap();
        let data = &file[128..];
        let fields = text::damage(&mut fuzzer.rng, fields, &WORDS);
        let damaged = match fuzzer.rng.u8(..4) {
            0 => [&damage_bytes(&mut fuzzer.rng, file[..12].into()), &file[12..]].concat(),
            1 => damage_bytes(&mut fuzzer.rng, file.clone()),
            _ => [start, &(fields.len() as u16).to_le_bytes(), &fields, data].concat(),
        };
        fuzzer.set_file("x.npy", damaged.clone());
        let folder = Folder::with("");
        let tensor = Npy::find(folder.write("x.npy", &damaged).root(), &"x".into())?.read()?;
        assert!(tensor.bytes().len() < damaged.len());
        Ok(())
    });
}
