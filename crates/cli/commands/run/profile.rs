//! `tuck run --profile`: where the time of a run goes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use tuck_ir::Size;
use tuck_report::Justify::{Left, Right};
use tuck_report::{ShortNames, arithmetic, justified_table};
use tuck_run::StepProfile;

/// A step, as `--json` gives it.
#[derive(Serialize)]
pub(super) struct TimedStep {
    name: String,
    op: String,
    #[serde(rename = "type")]
    result: String,
    #[serde(flatten)]
    figures: Figures,
}

/// The time and the work of one step, or of several.
#[derive(Clone, Copy, Default, Serialize)]
struct Figures {
    median_ms: f64,
    flops: u64,
    bytes: usize,
}

const FIGURE_HEADINGS: [&str; 6] = ["time", "share", "arithmetic", "GFLOP/s", "bytes", "GB/s"];

impl Figures {
    fn add(&mut self, other: Self) {
        self.median_ms += other.median_ms;
        self.flops = self.flops.saturating_add(other.flops);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }

    /// A cell for each of [`FIGURE_HEADINGS`].
    fn cells(self, whole: Self) -> [String; 6] {
        // A step may be too quick for the clock.
        let ratio = |amount: f64, ms: f64| if ms > 0.0 { amount / ms } else { 0.0 };
        let billions_a_second = |amount: f64| format!("{:.1}", ratio(amount, self.median_ms) / 1e6);
        [
            format!("{:.3} ms", self.median_ms),
            format!("{:.1}%", 100.0 * ratio(self.median_ms, whole.median_ms)),
            arithmetic(self.flops),
            billions_a_second(self.flops as f64),
            Size(self.bytes).to_string(),
            billions_a_second(self.bytes as f64),
        ]
    }
}

impl TimedStep {
    pub(super) fn new(StepProfile { name, work, times }: &StepProfile) -> Self {
        Self {
            name: name.to_string(),
            op: work.op.clone(),
            result: work.result.to_string(),
            figures: Figures { median_ms: median_ms(times), flops: work.flops, bytes: work.bytes },
        }
    }
}

/// The median of one time or more, in milliseconds.
pub(super) fn median_ms(times: &[Duration]) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort();
    let middle_two = sorted[sorted.len() / 2] + sorted[(sorted.len() - 1) / 2];
    middle_two.as_secs_f64() * 1e3 / 2.0
}

/// A table of the steps in the order that they run, and then one of their totals by op.
pub(super) fn tables(steps: &[TimedStep]) -> String {
    let mut whole = Figures::default();
    for step in steps {
        whole.add(step.figures);
    }
    format!("Steps\n{}\nOps\n{}", table_of_steps(steps, whole), table_of_ops(steps, whole))
}

fn table_of_steps(steps: &[TimedStep], whole: Figures) -> String {
    let names = ShortNames::new(steps.iter().map(|step| step.name.as_str()));
    let mut rows = vec![row(FIGURE_HEADINGS.map(String::from), ["step", "type", "op"])];
    for step in steps {
        let words = [&names.shorten(&step.name), &step.result, &step.op];
        rows.push(row(step.figures.cells(whole), words.map(String::as_str)));
    }
    justified_table([Right, Right, Right, Right, Right, Right, Left, Left, Left], &rows)
}

fn table_of_ops(steps: &[TimedStep], whole: Figures) -> String {
    #[derive(Default)]
    struct OpTotal {
        steps: usize,
        figures: Figures,
    }

    let mut totals: BTreeMap<&str, OpTotal> = BTreeMap::new();
    for step in steps {
        let total = totals.entry(&step.op).or_default();
        total.steps += 1;
        total.figures.add(step.figures);
    }
    let mut slowest_first = Vec::from_iter(totals);
    slowest_first.sort_by(|(_, a), (_, b)| b.figures.median_ms.total_cmp(&a.figures.median_ms));
    slowest_first.push(("(all)", OpTotal { steps: steps.len(), figures: whole }));

    let mut rows = vec![row(FIGURE_HEADINGS.map(String::from), ["steps", "op", ""])];
    for (op, total) in slowest_first {
        rows.push(row(total.figures.cells(whole), [&total.steps.to_string(), op, ""]));
    }
    justified_table([Right, Right, Right, Right, Right, Right, Right, Left, Left], &rows)
}

/// The figures come first, since the words have no bound on their width.
fn row(figures: [String; 6], words: [&str; 3]) -> [String; 9] {
    let mut cells = figures.into_iter().chain(words.map(String::from));
    std::array::from_fn(|_| cells.next().unwrap_or_default())
}
