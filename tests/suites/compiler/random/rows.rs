//! Random graphs that store to and load from remote buffers, in calls too.

use fastrand::Rng;
use tuck_ops::Oracle;

/// A function that exchanges its operand with a remote row, and the start of `main`.
const PRELUDE: &str = "\
graph swap(x: i32[8, 8]) {
  old = remote_load(x, buffer=0)
  remote_store(transpose(x), buffer=0)
  return old
}
graph main(v0: i32[8, 8], v1: i32[8, 8], v2: weight i32[8, 8]) {
";

/// Every row is stored before it is loaded, so a second run gives what the first did.
pub(super) fn graph(_: &dyn Oracle, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut text = PRELUDE.to_string();
    // How many values there are so far. They are numbered from `v0`.
    let mut count = 3;
    for buffer in 0..2 {
        for row in 0..2 {
            let stored = rng.usize(..count);
            text +=
                &format!("  remote_store(v{stored}, i32[] {{{row}}}, buffer={buffer}, rows=2)\n");
        }
    }
    for _ in 0..rng.usize(4..14) {
        let [a, b] = [(); 2].map(|()| format!("v{}", rng.usize(..count)));
        let row = rng.usize(..2);
        let buffer = rng.usize(..2);
        let place = format!("i32[] {{{row}}}, buffer={buffer}");
        let expression = match rng.u8(..9) {
            0..=1 => {
                text += &format!("  remote_store({a}, {place})\n");
                continue;
            }
            2..=5 => format!("remote_load({a}, {place})"),
            6 => format!("transpose({a})"),
            7 => format!("swap({a})"),
            _ => format!("sub({a}, {b})"),
        };
        text += &format!("  v{count} = {expression}\n");
        count += 1;
    }
    let last = count - 1;
    text += &format!("  y = add(v{last}, v{})\n", rng.usize(..count));
    text += &format!("  z = sub(v{}, y)\n", last - 1);
    text + "  return y, z\n}\n"
}
