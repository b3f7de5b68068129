//! `tuck pack`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::ProgressBar;
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, Limit, Size, counted};
use tuck_ops::Checked;
use tuck_pack::{Limits, Packing, Proof};
use tuck_report::grouped;

use crate::cli::output::{check_destination, deliver_to, tell};
use crate::cli::problem::PackingProblem;
use crate::cli::progress::SPINNER_TICK;
use crate::cli::session::Session;
use crate::support::disk::unreadable;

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
        let text = read_text(Path::new(&self.file))?;
        // Diagnostics quote the file, and a pipe can't be read again.
        session.db.set_file(&self.file, text.clone());
        let problem = PackingProblem::read(&self.file.as_str().into(), &text)?;
        session.show(&problem.warnings());
        check_destination(self.output.as_deref())?;

        let capacity = self.capacity.map(|Size(bytes)| bytes);
        let default_effort = if capacity.is_some() { EFFORT_TO_FIT } else { EFFORT_TO_MINIMISE };
        let effort = self.effort.unwrap_or(default_effort);
        let buffers = counted(problem.buffer_count(), "buffer");
        let spinner = ProgressBar::new_spinner().with_message(format!("packing {buffers}"));
        spinner.enable_steady_tick(SPINNER_TICK);
        let packing = tuck_pack::pack(&problem.groups, Limits::new(capacity, effort));
        spinner.finish_and_clear();

        if let Some(capacity) = capacity
            && packing.height > capacity
        {
            return Err(over_capacity(&packing, capacity, effort).into());
        }
        deliver_to(self.output.as_deref(), &problem.solved(&packing.offsets)?)?;
        let verdict =
            if packing.proof == Proof::Optimal { "proved optimal" } else { "the best found" };
        tell(format!(
            "{buffers} in {} bytes, which is {verdict}; at most {} are alive at once\n",
            grouped(packing.height),
            grouped(packing.live_bytes)
        ));
        Ok(())
    }
}

/// Reads a file or a pipe.
fn read_text(path: &Path) -> Checked<String> {
    let limit = Limit::TEXT_BYTES;
    let mut bytes = Vec::new();
    // A pipe's length is not known beforehand, so one byte too many is read to find out.
    tuck_files::open_stream(path)
        .and_then(|file| file.take(limit.most as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, error))?;
    limit.check(bytes.len(), format_args!("`{}`", path.display()))?;
    String::from_utf8(bytes)
        .map_err(|error| unreadable(path, error).help("save it with the encoding UTF-8"))
}

fn over_capacity(packing: &Packing, capacity: usize, effort: u64) -> Diagnostic {
    let mut help = format!("use `--capacity {}`", packing.height);
    let verdict = match packing.proof {
        Proof::BestFound => {
            help += &format!(", or raise `--effort` from {effort}");
            "no packing was found, though one may exist"
        }
        Proof::Impossible | Proof::Optimal => "that is proved impossible",
    };
    let message = format!(
        "the buffers don't fit in {} bytes: {verdict}. The best found takes {}, and {} are alive \
         at once",
        grouped(capacity),
        grouped(packing.height),
        grouped(packing.live_bytes)
    );
    Diagnostic::error("over-capacity", message).help(help)
}
