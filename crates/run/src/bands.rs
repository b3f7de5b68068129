//! Running a step whose result overlaps an operand.
//!
//! The program's bands are thin, so that the lead is short. They would be slow here: each would
//! pack the weights again, and give the threads too little to share. So the executor runs several
//! at once, from a copy in its workspace of the rows that they read. That is as safe as running
//! them one by one, since the copy is made before any of them writes.

use tuck_ir::{Sweep, Variant};
use tuck_kernels::{Machine, Place, Task};
use tuck_ops::{Along, BandRead, Checked, Cut, Meaning, Oracle};

/// A step that overlaps the operand at the position `overlapped`.
pub(crate) struct SweptStep<'a> {
    pub(crate) meaning: &'a Meaning,
    pub(crate) sweep: Sweep,
    pub(crate) overlapped: usize,
    pub(crate) operands: &'a [Place],
    pub(crate) result: &'a Place,
}

impl SweptStep<'_> {
    /// The tasks that compute the step, in the order that they must run.
    pub(crate) fn tasks(&self, oracle: &dyn Oracle, machine: &Machine) -> Checked<Vec<Task>> {
        let widened = self.widest_sweep(machine.staging_bytes());
        let mut tasks = Vec::new();
        for band in self.meaning.bands(oracle, widened.unwrap_or(self.sweep))? {
            let mut operands = Vec::new();
            for BandRead { operand, region } in &band.reads {
                let mut place = self.operands[*operand].region(region);
                if widened.is_some() && *operand == self.overlapped {
                    let (copying, copy) = machine.stage(&place)?;
                    tasks.push(copying);
                    place = copy;
                }
                operands.push(place);
            }
            let result = self.result.region(&band.region);
            tasks.push(machine.prepare(&band.meaning, &Variant::Fresh, &operands, &result)?);
        }
        Ok(tasks)
    }

    /// The sweep that joins the most of the step's bands, such that each reads at most `room` bytes
    /// of the overlapped operand. There is none if not even two can be joined.
    fn widest_sweep(&self, room: usize) -> Option<Sweep> {
        let meaning = self.meaning.bandable();
        let operand = &meaning.operands[self.overlapped];
        let extent = meaning.result.shape[self.sweep.axis];
        let bytes_read = |range| {
            let cut = Cut { along: Along::Axis(self.sweep.axis), range };
            let read = meaning.index_map.read(&cut, self.overlapped, &operand.shape);
            operand.with_shape(read.shape()).bytes()
        };

        // Trying the fewest parts first also gives parts of about equal size.
        let bands = extent.div_ceil(self.sweep.band);
        let in_parts =
            |parts: usize| Sweep { band: self.sweep.band * bands.div_ceil(parts), ..self.sweep };
        let fits = |sweep: &Sweep| sweep.ranges(extent).all(|range| bytes_read(range) <= room);
        (1..=bands.div_ceil(2)).map(in_parts).find(fits)
    }
}
