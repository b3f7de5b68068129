//! `tuck pack`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, Limit, Size, counted};
use tuck_pack::{Limits, Packing, Proof};
use tuck_report::grouped;

use super::Session;
use crate::disk::unreadable;
use crate::output::{check_destination, deliver, tell};
use crate::problem::Problem;

/// A search for a capacity stops as soon as it fits, so it can be allowed more than one for the
/// least height.
const EFFORT_TO_FIT: u64 = 2_000_000_000;
const EFFORT_TO_MINIMISE: u64 = 200_000_000;

#[derive(Args)]
pub(crate) struct Arguments {
    /// A CSV file with the columns `id,lower,upper,size`, and perhaps `alignment`, `group` and
    /// `position`
    file: String,
    /// A height that is good enough, and that may not be exceeded. Without one, the height is
    /// minimised
    #[arg(long, value_name = "SIZE")]
    capacity: Option<Size>,
    /// How much work the search may do [default: 2000000000 with a capacity, and otherwise
    /// 200000000]
    #[arg(long, value_name = "N")]
    effort: Option<u64>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        // It may be a pipe, whose length is not known.
        let (limit, mut bytes) = (Limit::TEXT_BYTES, Vec::new());
        let read = tuck_files::open_stream(Path::new(&self.file))
            .and_then(|file| file.take(limit.most as u64 + 1).read_to_end(&mut bytes));
        limit.check(
            read.map_err(|error| unreadable(Path::new(&self.file), error))?,
            format_args!("`{}`", self.file),
        )?;
        let text = String::from_utf8(bytes).map_err(|error| {
            unreadable(Path::new(&self.file), error).help("save it with the encoding UTF-8")
        })?;
        session.db.set_file(&self.file, text.clone());
        let problem = Problem::read(&self.file.as_str().into(), &text)?;
        session.show(&problem.warnings());
        check_destination(self.output.as_deref())?;

        let capacity = self.capacity.map(|size| size.0);
        let effort = self.effort.unwrap_or(if capacity.is_some() {
            EFFORT_TO_FIT
        } else {
            EFFORT_TO_MINIMISE
        });
        let buffers = counted(problem.buffers(), "buffer");
        let spinner = ProgressBar::new_spinner().with_message(format!("packing {buffers}"));
        spinner.enable_steady_tick(Duration::from_millis(100));
        let packing = tuck_pack::pack(&problem.groups, Limits { capacity, effort });
        spinner.finish_and_clear();

        if let Some(capacity) = capacity.filter(|&capacity| packing.height > capacity) {
            return Err(over_capacity(&packing, capacity, effort).into());
        }
        deliver(self.output.as_deref(), &problem.solved(&packing.offsets)?)?;
        let verdict =
            if packing.proof == Proof::Optimal { "proved optimal" } else { "the best found" };
        let (height, live) = (grouped(packing.height), grouped(packing.live_bytes));
        tell(format_args!(
            "{buffers} in {height} bytes, which is {verdict}; at most {live} are alive at once\n"
        ));
        Ok(())
    }
}

fn over_capacity(packing: &Packing, capacity: usize, effort: u64) -> Diagnostic {
    let larger = format!("use `--capacity {}`", packing.height);
    let (verdict, help) = match packing.proof {
        Proof::BestFound => (
            "no packing was found, though one may exist",
            format!("{larger}, or raise `--effort` from {effort}"),
        ),
        Proof::Impossible | Proof::Optimal => ("that is proved impossible", larger),
    };
    let [capacity, height, live] = [capacity, packing.height, packing.live_bytes].map(grouped);
    let message = format!(
        "the buffers don't fit in {capacity} bytes: {verdict}. The best found takes {height}, and {live} are alive at once"
    );
    Diagnostic::error("over-capacity", message).help(help)
}
