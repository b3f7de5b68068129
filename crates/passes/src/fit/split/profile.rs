//! How the bytes that outlast a turn change while a split runs.
//!
//! Operands are freed, halos fill and drain, and results grow, each at its own time. In a deep
//! stretch, much of the input has been read and freed before the last halo is full. So adding up the
//! largest of each would overstate the peak. They are added up at a few **moments** instead.
//!
//! A moment is a fraction of the last node's rows. It is negative while the early nodes of the
//! stretch are already at work, and the last has not begun.

/// The moments. The positive ones are fractions of the start of the last turn.
const MOMENTS: [f64; 12] =
    [-100.0, -0.7, -0.5, -0.35, -0.24, -0.16, -0.1, -0.05, 0.0, 0.35, 0.7, 1.0];

/// A number for each moment.
type Samples = [f64; MOMENTS.len()];

/// An edge that moves along a value's axis, in fractions of that axis.
#[derive(Clone, Copy)]
pub(super) struct Front {
    /// Where it is at the moment 0.
    pub(super) start: f64,
    /// How far it moves from the moment 0 to the moment 1.
    pub(super) speed: f64,
}

#[derive(Default)]
pub(super) struct Profile {
    moments: Samples,
    /// Halos, and the values that are computed whole.
    inner: Samples,
    /// What there is so far of the results.
    made: Samples,
    /// What is gone of the operands that nothing needs after the stretch.
    freed: Samples,
    result_bytes: f64,
    dying_bytes: f64,
}

impl Profile {
    /// An empty profile, for a last node that does the fraction `pace` of its rows in each turn.
    pub(super) fn new(pace: f64) -> Self {
        let moments =
            MOMENTS.map(|moment| if moment > 0.0 { moment * (1.0 - pace) } else { moment });
        Self { moments, ..Self::default() }
    }

    /// Counts bytes that are alive through all the turns.
    pub(super) fn add_resident(&mut self, bytes: f64) {
        self.inner = self.inner.map(|inner| inner + bytes);
    }

    /// Counts the fraction `width` of a value of so many `bytes`, which lies just after a front.
    pub(super) fn add_halo(&mut self, bytes: f64, front: Front, width: f64) {
        let far_edge = Front { start: front.start + width, ..front };
        add_passed(&mut self.inner, &self.moments, bytes, far_edge);
        add_passed(&mut self.inner, &self.moments, -bytes, front);
    }

    /// Counts a result. Without a front, it takes all its room from the first turn.
    pub(super) fn add_result(&mut self, bytes: f64, front: Option<Front>) {
        self.result_bytes += bytes;
        let front = front.unwrap_or(Front { start: 1.0, speed: 0.0 });
        add_passed(&mut self.made, &self.moments, bytes, front);
    }

    /// Counts an operand that dies. Without a front, none of it is freed before the last turn.
    /// Negative bytes take an earlier count back.
    pub(super) fn add_dying(&mut self, bytes: f64, front: Option<Front>) {
        self.dying_bytes += bytes;
        if let Some(front) = front {
            add_passed(&mut self.freed, &self.moments, bytes, front);
        }
    }

    pub(super) fn result_bytes(&self) -> f64 {
        self.result_bytes
    }

    /// The most bytes of halos and whole values.
    pub(super) fn most_inner_bytes(&self) -> f64 {
        largest(self.inner)
    }

    /// The peak if results slide, given the bytes that are alive `before` and `after` the stretch.
    pub(super) fn peak_if_sliding(&self, before: f64, after: f64) -> f64 {
        // Several operands may be views of the same bytes, which are freed only once.
        let really_dying = before + self.result_bytes - after;
        let share = (really_dying / self.dying_bytes.max(1.0)).clamp(0.0, 1.0);
        let change = |at: usize| self.inner[at] + self.made[at] - share * self.freed[at];
        before + largest(std::array::from_fn(change))
    }

    /// The peak if all the operands and all the results lie side by side.
    pub(super) fn peak_if_rigid(&self, before: f64) -> f64 {
        before + self.result_bytes + self.most_inner_bytes()
    }
}

/// Adds the part of `bytes` that a front has passed at each moment.
fn add_passed(samples: &mut Samples, moments: &Samples, bytes: f64, front: Front) {
    for (sample, moment) in samples.iter_mut().zip(moments) {
        *sample += bytes * (front.start + moment * front.speed).clamp(0.0, 1.0);
    }
}

fn largest(samples: Samples) -> f64 {
    samples.into_iter().fold(0.0, |most, sample| if sample > most { sample } else { most })
}
