//! Copying between a strided view in memory and one in a file, with few system calls.
//!
//! A transfer walks its file in rising order, by **lines**: the elements along the axis that is
//! finest there. A long line that is contiguous at both ends goes straight to or from the arena.
//! Other lines are batched: those that lie close together in the file pass through one small
//! staging block, in one system call.

use tuck_ir::Diagnostic;
use tuck_kernels::Place;
use tuck_ops::{Checked, Direction};

use super::file::{FilePlace, RemoteFile};

const STAGING_BYTES: usize = 64 << 10;
/// A contiguous run of this size is worth a system call of its own.
const DIRECT_BYTES: usize = 8 << 10;
/// A load reads through a gap of up to this size, which is cheaper than another system call.
const GAP_BYTES: usize = 2 << 10;

/// The bytes of tensors that exchanges have moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moved {
    /// From remote memory.
    pub loaded: u64,
    /// To remote memory.
    pub stored: u64,
}

/// Makes transfers, and counts their bytes.
#[derive(Default)]
pub(crate) struct Mover {
    staging: Vec<u8>,
    pub(crate) moved: Moved,
}

impl Mover {
    /// Copies the elements of one place to the other, which has the same shape.
    ///
    /// # Safety
    /// The elements of `local` must be alive, borrowed by nothing, and writable if this is a load.
    pub(crate) unsafe fn transfer(
        &mut self,
        direction: Direction,
        local: &Place,
        remote: &FilePlace,
    ) -> Checked<()> {
        if local.view().shape() != remote.view.shape() {
            return Err(Diagnostic::bug("the two ends of a transfer differ in shape"));
        }
        let elements = remote.view.elements();
        if elements == 0 {
            return Ok(());
        }
        let walk = TransferWalk::new(local, remote, max_gap(direction));
        if walk.is_direct() {
            for line in walk.lines(usize::MAX) {
                let length = line.count * walk.width;
                // SAFETY: the line is a run of `local`'s elements. A store only reads the slice.
                let bytes = unsafe { std::slice::from_raw_parts_mut(line.local, length) };
                remote.file.transfer(direction, bytes, line.start)?;
            }
        } else {
            // SAFETY: the caller vouches for `local`.
            unsafe { self.transfer_staged(direction, &walk, &remote.file) }?;
        }

        let bytes = (elements * walk.width) as u64;
        match direction {
            Direction::Load => self.moved.loaded += bytes,
            Direction::Store => self.moved.stored += bytes,
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Mover::transfer`].
    unsafe fn transfer_staged(
        &mut self,
        direction: Direction,
        walk: &TransferWalk,
        file: &RemoteFile,
    ) -> Checked<()> {
        self.staging.resize(STAGING_BYTES, 0);
        let gap = max_gap(direction) as u64;
        let mut lines = walk.lines(STAGING_BYTES).peekable();
        while let Some(first) = lines.peek() {
            let start = first.start;
            // The batch is walked twice: to find the bytes that it spans, and then to copy it.
            let batch = lines.clone();
            let mut end = start;
            let mut count = 0;
            while let Some(line) = lines.next_if(|line| {
                let is_adjacent = (start..=end + gap).contains(&line.start);
                is_adjacent && line.end - start <= STAGING_BYTES as u64
            }) {
                end = end.max(line.end);
                count += 1;
            }

            let block = &mut self.staging[..(end - start) as usize];
            if direction == Direction::Load {
                file.transfer(direction, block, start)?;
            }
            for line in batch.take(count) {
                let staged = block[(line.start - start) as usize..].as_mut_ptr();
                // SAFETY: the line lies in the local place, and its image lies in the block.
                unsafe { walk.copy(direction, &line, staged) };
            }
            if direction == Direction::Store {
                file.transfer(direction, block, start)?;
            }
        }
        Ok(())
    }
}

/// How many bytes of the file one system call may cover between two of the transfer's elements.
fn max_gap(direction: Direction) -> usize {
    match direction {
        Direction::Load => GAP_BYTES,
        // A store must leave the bytes in a gap as they are.
        Direction::Store => 0,
    }
}

/// An extent, and its stride in bytes at each end of a transfer.
#[derive(Clone, Copy)]
struct TransferAxis {
    extent: usize,
    local_stride: isize,
    remote_stride: usize,
}

/// Some elements along the axis that is finest in the file.
#[derive(Clone)]
struct TransferLine {
    /// The address of the first element.
    local: *mut u8,
    /// Its offset in the file.
    start: u64,
    /// Just past the line's last byte in the file.
    end: u64,
    count: usize,
}

/// The elements of a transfer, in the order of the file.
struct TransferWalk {
    /// The address of the element that comes first in the file.
    local_origin: *mut u8,
    /// That element's offset in the file.
    remote_origin: u64,
    /// The bytes of an element.
    width: usize,
    line: TransferAxis,
    /// The other axes, finest first.
    outer: Vec<TransferAxis>,
}

impl TransferWalk {
    /// The elements of a line are at most `gap` bytes apart in the file.
    fn new(local: &Place, remote: &FilePlace, gap: usize) -> Self {
        let width = local.dtype().bytes();
        let mut local_origin = local.address();
        let mut axes = Vec::new();
        let axis_pairs = local.view().axes().iter().zip(remote.view.axes());
        for (&(extent, local_stride), &(_, remote_stride)) in axis_pairs {
            if extent <= 1 {
                continue;
            }
            let mut local_stride = local_stride * width as isize;
            // An axis that runs backwards in the file is walked from its other end.
            if remote_stride < 0 {
                local_origin = local_origin.wrapping_offset(local_stride * (extent as isize - 1));
                local_stride = -local_stride;
            }
            let remote_stride = remote_stride.unsigned_abs() * width;
            axes.push(TransferAxis { extent, local_stride, remote_stride });
        }
        axes.sort_by_key(|axis| axis.remote_stride);
        // Two axes are one if, at both ends, the coarser carries on where the finer stops.
        axes.dedup_by(|coarser, finer| {
            let carries_on = coarser.remote_stride == finer.remote_stride * finer.extent
                && coarser.local_stride == finer.local_stride * finer.extent as isize;
            if carries_on {
                finer.extent *= coarser.extent;
            }
            carries_on
        });

        // If even the finest axis leaves too wide a gap, each element is a line of its own.
        let line = if axes.first().is_some_and(|finest| finest.remote_stride <= width + gap) {
            axes.remove(0)
        } else {
            TransferAxis { extent: 1, local_stride: width as isize, remote_stride: width }
        };
        let remote_origin = remote.start + remote.view.span().start as u64 * width as u64;
        Self { local_origin, remote_origin, width, line, outer: axes }
    }

    fn is_contiguous(&self) -> bool {
        self.line.local_stride == self.width as isize && self.line.remote_stride == self.width
    }

    /// Whether each line gets a system call of its own, with no staging.
    fn is_direct(&self) -> bool {
        let is_long = self.line.extent * self.width >= DIRECT_BYTES;
        self.is_contiguous() && (is_long || self.outer.is_empty())
    }

    /// The lines, cut so that none spans more than `max_bytes` of the file.
    fn lines(&self, max_bytes: usize) -> impl Iterator<Item = TransferLine> + Clone + '_ {
        let max_count = (max_bytes / self.line.remote_stride.max(self.width)).min(self.line.extent);
        let cuts = self.line.extent.div_ceil(max_count);
        let uncut_lines: usize = self.outer.iter().map(|axis| axis.extent).product();
        (0..cuts * uncut_lines).map(move |number| {
            let skipped = number % cuts * max_count;
            self.line_at(number / cuts, skipped, max_count.min(self.line.extent - skipped))
        })
    }

    /// `count` elements of the uncut line with this number, after the first `skipped`.
    fn line_at(&self, number: usize, skipped: usize, count: usize) -> TransferLine {
        let mut local = skipped as isize * self.line.local_stride;
        let mut remote = skipped * self.line.remote_stride;
        let mut rest = number;
        for axis in &self.outer {
            let index = rest % axis.extent;
            local += index as isize * axis.local_stride;
            remote += index * axis.remote_stride;
            rest /= axis.extent;
        }
        let start = self.remote_origin + remote as u64;
        let end = start + ((count - 1) * self.line.remote_stride + self.width) as u64;
        TransferLine { local: self.local_origin.wrapping_offset(local), start, end, count }
    }

    /// Copies a line from or to `staged`, where it lies as it does in the file.
    ///
    /// # Safety
    /// The line's elements must be valid at both ends.
    unsafe fn copy(&self, direction: Direction, line: &TransferLine, staged: *mut u8) {
        let local = StridedPointer { first: line.local, stride: self.line.local_stride };
        let staged = StridedPointer { first: staged, stride: self.line.remote_stride as isize };
        let (from, to) = match direction {
            Direction::Load => (staged, local),
            Direction::Store => (local, staged),
        };
        // SAFETY: the caller vouches for both ends.
        unsafe {
            if self.is_contiguous() {
                return to.first.copy_from_nonoverlapping(from.first, line.count * self.width);
            }
            match self.width {
                1 => copy_strided::<u8>(from, to, line.count),
                2 => copy_strided::<u16>(from, to, line.count),
                4 => copy_strided::<u32>(from, to, line.count),
                _ => copy_strided::<u64>(from, to, line.count),
            }
        }
    }
}

#[derive(Clone, Copy)]
struct StridedPointer {
    first: *mut u8,
    /// In bytes.
    stride: isize,
}

/// # Safety
/// There must be `count` elements at each end.
unsafe fn copy_strided<T>(from: StridedPointer, to: StridedPointer, count: usize) {
    for index in 0..count as isize {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            let element = from.first.offset(index * from.stride).cast::<T>().read_unaligned();
            to.first.offset(index * to.stride).cast::<T>().write_unaligned(element);
        }
    }
}

#[cfg(test)]
mod tests {
    use tuck_ir::{DType, View};

    use super::*;

    const SIDE: usize = 48;
    const COUNT: usize = SIDE * SIDE * SIDE;

    /// The position in its buffer of each element of a view, in row-major order.
    fn positions(view: &View) -> Vec<usize> {
        let mut positions = vec![view.offset()];
        for &(extent, stride) in view.axes() {
            let along =
                |start: isize| (0..extent as isize).map(move |index| start + index * stride);
            positions = positions.into_iter().flat_map(along).collect();
        }
        positions.into_iter().map(|position| position as usize).collect()
    }

    fn transfer(
        direction: Direction,
        memory: &mut [u32],
        local: &View,
        remote: &FilePlace,
    ) -> Checked<Moved> {
        let mut mover = Mover::default();
        let local = Place::new(memory.as_mut_ptr().cast(), DType::U32, local.clone());
        // SAFETY: every view of these tests lies within its memory.
        unsafe { mover.transfer(direction, &local, remote) }?;
        Ok(mover.moved)
    }

    /// Stores through two views and loads back, and checks that no other element is touched.
    fn assert_round_trip(local: &View, view: &View) {
        // An odd start shows that nothing relies on alignment.
        let file = RemoteFile::temporary(3 + 4 * COUNT).unwrap();
        let remote = FilePlace { file, start: 3, view: view.clone() };
        let bytes = 4 * local.elements() as u64;
        let mut memory = Vec::from_iter(1..=COUNT as u32);
        let mut expected_in_file = vec![0; COUNT];
        let mut expected_loaded = vec![0; COUNT];
        for (here, there) in positions(local).into_iter().zip(positions(view)) {
            expected_in_file[there] = memory[here];
            expected_loaded[here] = memory[here];
        }

        assert_eq!(transfer(Direction::Store, &mut memory, local, &remote).unwrap().stored, bytes);
        let flat = View::dense(&[COUNT]);
        transfer(Direction::Load, &mut memory, &flat, &remote.with_view(flat.clone())).unwrap();
        assert!(memory == expected_in_file, "stored {local:?} to {view:?}");

        memory.fill(0);
        assert_eq!(transfer(Direction::Load, &mut memory, local, &remote).unwrap().loaded, bytes);
        assert!(memory == expected_loaded, "loaded {local:?} from {view:?}");
    }

    #[test]
    fn any_two_views_exchange_exactly_their_elements() {
        let whole = View::dense(&[SIDE; 3]);
        let views = [
            whole.stepped(0, 5, SIDE / 2, 1),
            whole.stepped(0, SIDE - 1, SIDE / 2, -2),
            whole.permuted(&[2, 0, 1]).stepped(0, 1, SIDE / 2, 2),
            whole.permuted(&[1, 2, 0]).stepped(0, 3, SIDE / 2, 1).stepped(2, SIDE - 1, SIDE, -1),
        ];
        for local in &views {
            for remote in &views {
                assert_round_trip(local, remote);
            }
        }
        let column = View::new(7, [(SIDE, (SIDE * SIDE) as isize)]);
        assert_round_trip(&View::dense(&[SIDE]), &column);
    }

    #[test]
    fn a_truncated_file_is_a_diagnostic() {
        let file = RemoteFile::temporary(40).unwrap();
        file.resize(39).unwrap();
        let remote = FilePlace { file, start: 0, view: View::dense(&[10]) };
        let error = transfer(Direction::Load, &mut [0; 10], &remote.view, &remote).unwrap_err();
        assert!(error.message.ends_with("ends before byte 40"), "{}", error.message);
    }
}
