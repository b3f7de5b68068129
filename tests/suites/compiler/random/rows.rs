//! Random graphs that store to and load from remote buffers, in calls too.

use fastrand::Rng;
use tuck_ops::Oracle;

/// Every row is stored before it is loaded, so a second run gives what the first did.
pub(super) fn graph(_: &dyn Oracle, seed: u64) -> String {
    const TYPE: &str = "i32[8, 8]";
    let mut rng = Rng::with_seed(seed);
    let mut text = format!(
        "graph swap(x: {TYPE}) {{\n  old = remote_load(x, buffer=0)\n  remote_store(transpose(x), buffer=0)\n  return old\n}}\n\
         graph main(v0: {TYPE}, v1: {TYPE}, v2: weight {TYPE}) {{\n"
    );
    for (buffer, row) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        text += &format!(
            "  remote_store(v{}, i32[] {{{row}}}, buffer={buffer}, rows=2)\n",
            rng.usize(..3)
        );
    }
    let mut count = 3;
    for _ in 0..rng.usize(4..14) {
        let [a, b] = [(); 2].map(|()| format!("v{}", rng.usize(..count)));
        let place = format!("i32[] {{{}}}, buffer={}", rng.usize(..2), rng.usize(..2));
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
    text + &format!(
        "  y = add(v{last}, v{})\n  z = sub(v{}, y)\n  return y, z\n}}\n",
        rng.usize(..count),
        last - 1
    )
}
