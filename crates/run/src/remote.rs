//! Remote memory: files, reached by positioned reads and writes and never mapped.
//!
//! A transfer walks its file in rising order. A long run that is contiguous at both ends goes
//! straight to or from the arena. Finer ones are batched through one small staging block.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tuck_files::Source;
use tuck_ir::{Diagnostic, Size, View};
use tuck_kernels::Place;
use tuck_ops::{Checked, Direction};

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

/// A file that serves as remote memory.
pub(crate) struct RemoteFile {
    file: File,
    /// What a message calls it.
    label: String,
    /// The version of a user's file that was opened. No one else can reach a temporary one.
    pub(crate) source: Option<Arc<Source>>,
}

impl RemoteFile {
    /// A file of weights, which was opened at `path`.
    pub(crate) fn of_weights(file: File, path: &Path) -> io::Result<Arc<Self>> {
        let source = Some(Source::new(path, &file)?);
        Ok(Arc::new(Self { file, label: path.display().to_string(), source }))
    }

    /// This many zeros, in a file that has no name and so is never left behind.
    pub(crate) fn temporary(bytes: usize) -> Checked<Arc<Self>> {
        let label = format!("the temporary file in {}", std::env::temp_dir().display());
        let made = tempfile::tempfile().and_then(|file| file.set_len(bytes as u64).map(|()| file));
        match made {
            Ok(file) => Ok(Arc::new(Self { file, label, source: None })),
            Err(cause) => Err(no_room(format!(
                "can't make {label} for {} of remote memory: {cause}",
                Size(bytes)
            ))),
        }
    }

    /// Makes the file this long, with zeros after what it has.
    pub(crate) fn grow(&self, bytes: u64) -> Checked<()> {
        self.file
            .set_len(bytes)
            .map_err(|cause| no_room(format!("can't write to {}: {cause}", self.label)))
    }

    pub(crate) fn transfer(&self, direction: Direction, bytes: &mut [u8], at: u64) -> Checked<()> {
        let (label, end) = (&self.label, at + bytes.len() as u64);
        positioned(&self.file, direction, bytes, at).map_err(|cause| {
            let why = match (direction, cause.kind()) {
                (Direction::Store, _) => {
                    return no_room(format!("can't write to {label}: {cause}"));
                }
                (Direction::Load, io::ErrorKind::UnexpectedEof) => {
                    format!("{label} ends before byte {end}")
                }
                (Direction::Load, _) => format!("can't read {label}: {cause}"),
            };
            Diagnostic::error("remote-io", why)
                .help("the file must stay whole and readable while the program runs")
        })
    }
}

fn no_room(why: String) -> Diagnostic {
    Diagnostic::error("remote-io", why).help("set TMPDIR to a directory that exists and has room")
}

#[cfg(unix)]
fn positioned(file: &File, direction: Direction, bytes: &mut [u8], at: u64) -> io::Result<()> {
    use std::os::unix::fs::FileExt;
    match direction {
        Direction::Load => file.read_exact_at(bytes, at),
        Direction::Store => file.write_all_at(bytes, at),
    }
}

#[cfg(not(unix))]
fn positioned(mut file: &File, direction: Direction, bytes: &mut [u8], at: u64) -> io::Result<()> {
    use std::io::{Read, Seek, Write};
    file.seek(io::SeekFrom::Start(at))?;
    match direction {
        Direction::Load => file.read_exact(bytes),
        Direction::Store => file.write_all(bytes),
    }
}

/// A strided view of a buffer in a file: what a [`Place`] is in memory.
#[derive(Clone)]
pub(crate) struct FilePlace {
    pub(crate) file: Arc<RemoteFile>,
    /// The buffer's first byte.
    pub(crate) start: u64,
    pub(crate) view: View,
}

impl FilePlace {
    /// Fills the start of the buffer with these bytes of another file, a block at a time.
    pub(crate) fn copy_from(&self, source: &RemoteFile, start: u64, bytes: usize) -> Checked<()> {
        let mut block = vec![0; STAGING_BYTES];
        (0..bytes).step_by(STAGING_BYTES).try_for_each(|done| {
            let block = &mut block[..STAGING_BYTES.min(bytes - done)];
            source.transfer(Direction::Load, block, start + done as u64)?;
            self.file.transfer(Direction::Store, block, self.start + done as u64)
        })
    }
}

/// What makes transfers, and counts them.
#[derive(Default)]
pub(crate) struct Mover {
    staging: Vec<u8>,
    pub(crate) moved: Moved,
}

impl Mover {
    /// Copies the elements of one place to the other, which has the same shape.
    ///
    /// # Safety
    /// The elements of `near` must be alive, borrowed by nothing, and writable if this is a load.
    pub(crate) unsafe fn transfer(
        &mut self,
        direction: Direction,
        near: &Place,
        far: &FilePlace,
    ) -> Checked<()> {
        let (size, elements) = (near.dtype().bytes(), far.view.elements());
        if near.view().shape() != far.view.shape() {
            return Err(Diagnostic::bug("the two ends of a transfer differ in shape"));
        }
        if elements == 0 {
            return Ok(());
        }
        // A store must leave the bytes in a gap as they are.
        let gap = if direction == Direction::Load { GAP_BYTES } else { 0 };
        let walk = Walk::new(near, far, gap);
        self.staging.resize(STAGING_BYTES, 0);
        if walk.is_contiguous()
            && (walk.line.extent * size >= DIRECT_BYTES || walk.outer.is_empty())
        {
            for line in walk.lines(usize::MAX) {
                // SAFETY: the line is a run of `near`'s elements. A store only reads through the
                // slice.
                let bytes = unsafe { std::slice::from_raw_parts_mut(line.near, line.count * size) };
                far.file.transfer(direction, bytes, line.far)?;
            }
        } else {
            // SAFETY: the caller vouches for `near`.
            unsafe { self.staged(direction, &walk, &far.file, gap) }?;
        }
        let count = if direction == Direction::Load {
            &mut self.moved.loaded
        } else {
            &mut self.moved.stored
        };
        *count += (elements * size) as u64;
        Ok(())
    }

    unsafe fn staged(
        &mut self,
        direction: Direction,
        walk: &Walk,
        file: &RemoteFile,
        gap: usize,
    ) -> Checked<()> {
        let mut lines = walk.lines(STAGING_BYTES).peekable();
        while let Some(first) = lines.peek() {
            let (start, mut end, batch, mut count) = (first.far, first.far, lines.clone(), 0);
            while let Some(line) = lines.next_if(|line| {
                (start..=end + gap as u64).contains(&line.far)
                    && line.end - start <= STAGING_BYTES as u64
            }) {
                (end, count) = (end.max(line.end), count + 1);
            }
            let block = &mut self.staging[..(end - start) as usize];
            if direction == Direction::Load {
                file.transfer(direction, block, start)?;
            }
            for line in batch.take(count) {
                // SAFETY: the line lies in `near`, and its far end in the block.
                unsafe {
                    walk.copy(direction, &line, block[(line.far - start) as usize..].as_mut_ptr())
                };
            }
            if direction == Direction::Store {
                file.transfer(direction, block, start)?;
            }
        }
        Ok(())
    }
}

/// An extent, and its stride in bytes at each end of a transfer.
#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    near: isize,
    far: usize,
}

/// Some elements along the axis that is finest in the file.
#[derive(Clone)]
struct Line {
    near: *mut u8,
    far: u64,
    /// Just past its last byte in the file.
    end: u64,
    count: usize,
}

/// The elements of a transfer, in the order of the file.
struct Walk {
    near: *mut u8,
    far: u64,
    size: usize,
    line: Axis,
    /// The other axes, finest first.
    outer: Vec<Axis>,
}

impl Walk {
    /// The elements of a line are at most `gap` bytes apart in the file.
    fn new(near: &Place, far: &FilePlace, gap: usize) -> Self {
        let size = near.dtype().bytes();
        let (mut origin, mut axes) = (near.address(), Vec::new());
        for (&(extent, near), &(_, far)) in
            near.view().axes().iter().zip(far.view.axes()).filter(|(axis, _)| axis.0 > 1)
        {
            let mut near = near * size as isize;
            if far < 0 {
                origin = origin.wrapping_offset(near * (extent as isize - 1));
                near = -near;
            }
            axes.push(Axis { extent, near, far: far.unsigned_abs() * size });
        }
        axes.sort_by_key(|axis| axis.far);
        axes.dedup_by(|next, kept| {
            let continues =
                next.far == kept.far * kept.extent && next.near == kept.near * kept.extent as isize;
            kept.extent *= if continues { next.extent } else { 1 };
            continues
        });
        let is_fine = axes.first().is_some_and(|finest| finest.far <= size + gap);
        let line = if is_fine {
            axes.remove(0)
        } else {
            Axis { extent: 1, near: size as isize, far: size }
        };
        Self {
            near: origin,
            far: far.start + far.view.span().start as u64 * size as u64,
            size,
            line,
            outer: axes,
        }
    }

    fn is_contiguous(&self) -> bool {
        (self.line.near, self.line.far) == (self.size as isize, self.size)
    }

    /// The lines, cut so that none spans more than `most` bytes of the file.
    fn lines(&self, most: usize) -> impl Iterator<Item = Line> + Clone + '_ {
        let length = (most / self.line.far.max(self.size)).min(self.line.extent);
        let cuts = self.line.extent.div_ceil(length);
        (0..cuts * self.outer.iter().map(|axis| axis.extent).product::<usize>()).map(
            move |number| {
                let (skipped, mut rest) = (number % cuts * length, number / cuts);
                let (mut near, mut far) =
                    (skipped as isize * self.line.near, skipped * self.line.far);
                for axis in &self.outer {
                    near += (rest % axis.extent) as isize * axis.near;
                    far += rest % axis.extent * axis.far;
                    rest /= axis.extent;
                }
                let (far, count) = (self.far + far as u64, length.min(self.line.extent - skipped));
                let end = far + ((count - 1) * self.line.far + self.size) as u64;
                Line { near: self.near.wrapping_offset(near), far, end, count }
            },
        )
    }

    /// Copies a line from or to `staged`, where it lies as it does in the file.
    unsafe fn copy(&self, direction: Direction, line: &Line, staged: *mut u8) {
        let (near, far) = ((line.near, self.line.near), (staged, self.line.far as isize));
        let (from, to) = if direction == Direction::Load { (far, near) } else { (near, far) };
        // SAFETY: the caller vouches for both ends.
        unsafe {
            match self.size {
                size if self.is_contiguous() => {
                    to.0.copy_from_nonoverlapping(from.0, line.count * size)
                }
                1 => copy_strided::<u8>(from, to, line.count),
                2 => copy_strided::<u16>(from, to, line.count),
                4 => copy_strided::<u32>(from, to, line.count),
                _ => copy_strided::<u64>(from, to, line.count),
            }
        }
    }
}

/// Each end is an address and a stride in bytes.
unsafe fn copy_strided<T>(from: (*mut u8, isize), to: (*mut u8, isize), count: usize) {
    for index in 0..count as isize {
        // SAFETY: the caller vouches for `count` elements at each end.
        unsafe {
            let element = from.0.offset(index * from.1).cast::<T>().read_unaligned();
            to.0.offset(index * to.1).cast::<T>().write_unaligned(element);
        }
    }
}

#[cfg(test)]
mod tests {
    use tuck_ir::DType;

    use super::*;

    const SIDE: usize = 48;
    const COUNT: usize = SIDE * SIDE * SIDE;

    fn positions(view: &View) -> Vec<usize> {
        let along = |starts: Vec<isize>, &(extent, stride): &(usize, isize)| {
            starts
                .iter()
                .flat_map(|start| (0..extent as isize).map(move |index| start + index * stride))
                .collect()
        };
        view.axes()
            .iter()
            .fold(vec![view.offset()], along)
            .into_iter()
            .map(|position| position as usize)
            .collect()
    }

    fn transfer(
        direction: Direction,
        memory: &mut [u32],
        near: &View,
        far: &FilePlace,
    ) -> Checked<Moved> {
        let mut mover = Mover::default();
        // SAFETY: every view of these tests lies within `COUNT` elements.
        unsafe {
            mover.transfer(
                direction,
                &Place::new(memory.as_mut_ptr().cast(), DType::U32, near.clone()),
                far,
            )
        }?;
        Ok(mover.moved)
    }

    #[test]
    fn any_two_views_exchange_exactly_their_elements() {
        let (whole, flat) = (View::dense(&[SIDE; 3]), View::dense(&[COUNT]));
        let half = whole.stepped(0, 5, SIDE / 2, 1);
        let views = [
            half.clone(),
            whole.stepped(0, SIDE - 1, SIDE / 2, -2),
            whole.permuted(&[2, 0, 1]).stepped(0, 1, SIDE / 2, 2),
            whole.permuted(&[1, 2, 0]).stepped(0, 3, SIDE / 2, 1).stepped(2, SIDE - 1, SIDE, -1),
        ];
        let column = (View::dense(&[SIDE]), View::new(7, [(SIDE, (SIDE * SIDE) as isize)]));
        let pairs =
            views.iter().flat_map(|near| views.iter().map(|far| (near.clone(), far.clone())));
        for (near, view) in pairs.chain([column]) {
            let far =
                FilePlace { file: RemoteFile::temporary(3 + 4 * COUNT).unwrap(), start: 3, view };
            let (mut memory, bytes) =
                (Vec::from_iter(1..=COUNT as u32), 4 * near.elements() as u64);
            assert_eq!(transfer(Direction::Store, &mut memory, &near, &far).unwrap().stored, bytes);
            let (mut in_file, mut loaded) = (vec![0; COUNT], vec![0; COUNT]);
            for (here, there) in positions(&near).into_iter().zip(positions(&far.view)) {
                (in_file[there], loaded[here]) = (memory[here], memory[here]);
            }
            transfer(
                Direction::Load,
                &mut memory,
                &flat,
                &FilePlace { view: flat.clone(), ..far.clone() },
            )
            .unwrap();
            assert!(memory == in_file, "stored {near:?} to {:?}", far.view);
            memory.fill(0);
            assert_eq!(transfer(Direction::Load, &mut memory, &near, &far).unwrap().loaded, bytes);
            assert!(memory == loaded, "loaded {near:?} from {:?}", far.view);
        }
    }

    #[test]
    fn a_truncated_file_is_a_diagnostic() {
        let far = FilePlace {
            file: RemoteFile::temporary(40).unwrap(),
            start: 0,
            view: View::dense(&[10]),
        };
        far.file.file.set_len(39).unwrap();
        let error = transfer(Direction::Load, &mut [0; 10], &far.view, &far).unwrap_err();
        assert!(error.message.ends_with("ends before byte 40"), "{}", error.message);
    }
}
