//! Tensors as `.npy` files, one for each name in a folder.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use half::f16;
use npyz::{AutoSerialize, FixedSizeBytes, WriterBuilder};
use percent_encoding::{percent_decode_str, percent_encode_byte};
use tuck_ir::{DType, Diagnostic, Name, Node, Tensor, Type, did_you_mean, nearest};
use tuck_npy::{MAX_HEADER_BYTES, column_major};
use tuck_ops::Checked;
use tuck_run::Weight;

use crate::support::disk::{read_tensor_bytes, unreadable};
use crate::support::replicas::ReplicaAxis;

/// The printable characters that a file's name can't hold.
const RESERVED: &str = if cfg!(windows) { r#"/\:*?"<>|"# } else { "/" };

/// The file of a tensor, with what a file name can't hold percent-encoded. No two names have one
/// file.
pub(crate) fn path_for(folder: &Path, name: &str) -> PathBuf {
    let mut file = String::new();
    for (offset, c) in name.char_indices() {
        // A `%` is encoded only where it would be mistaken for an escape.
        if c.is_ascii_control() || RESERVED.contains(c) || starts_with_escape(&name[offset..]) {
            file += percent_encode_byte(c as u8);
        } else {
            file.push(c);
        }
    }
    folder.join(file + ".npy")
}

fn starts_with_escape(text: &str) -> bool {
    matches!(text.as_bytes(), [b'%', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit())
}

/// A `.npy` file of a folder.
pub(crate) struct NpyEntry {
    /// The name of its tensor.
    pub(crate) name: Name,
    pub(crate) path: PathBuf,
    /// The file's name without `.npy`, which is the tensor's before it is decoded.
    stem: String,
}

/// The `.npy` files of a folder, in order.
pub(crate) fn files_in(folder: &Path) -> Checked<Vec<NpyEntry>> {
    let entries = fs::read_dir(folder).map_err(|error| unreadable(folder, error))?;
    let mut files = Vec::new();
    for entry in entries.flatten() {
        let file = entry.file_name();
        if let Some(stem) = file.to_str().and_then(|file| file.strip_suffix(".npy")) {
            let name = percent_decode_str(stem).decode_utf8_lossy().into();
            files.push(NpyEntry { name, path: folder.join(&file), stem: stem.into() });
        }
    }
    files.sort_by(|a, b| a.stem.cmp(&b.stem));
    Ok(files)
}

/// A folder that has a file for each of some parameters, perhaps with a slice for each replica.
#[derive(Clone, Copy)]
pub(crate) struct NpyFolder<'a> {
    pub(crate) path: &'a Path,
    pub(crate) axis: ReplicaAxis,
}

impl NpyFolder<'_> {
    /// One replica's value of an input.
    pub(crate) fn input(self, input: &Node, replica: usize) -> Checked<Tensor> {
        self.find(input, replica)?.read()
    }

    /// One replica's value of a weight. It stays in its file if it can be used as it lies there.
    pub(crate) fn weight(self, weight: &Node, replica: usize) -> Checked<Weight> {
        let file = self.find(weight, replica)?;
        if file.is_swapped || file.needs_rearranging() {
            return file.read().map(Weight::Tensor);
        }
        Ok(Weight::File { path: file.path, offset: file.offset })
    }

    fn find(self, parameter: &Node, replica: usize) -> Checked<Npy> {
        let Node { name, ty, .. } = parameter;
        let file = Npy::find(self.path, name)?.slice_for(self.axis, name, ty.rank(), replica)?;
        file.check_type(name, ty)?;
        Ok(file)
    }
}

/// A tensor in a `.npy` file whose header has been read: the whole array, or one row of it.
#[derive(Clone)]
pub struct Npy {
    path: PathBuf,
    pub(crate) ty: Type,
    offset: u64,
    is_swapped: bool,
    order: ElementOrder,
}

#[derive(Clone, Copy)]
enum ElementOrder {
    RowMajor,
    /// The first axis varies fastest, so the array's `rows` are interleaved. The tensor is `row` of
    /// them. A whole array counts as a single row.
    ColumnMajor {
        rows: usize,
        row: usize,
    },
}

impl Npy {
    /// Opens the file for a name. Any percent-encoding of the name will do.
    pub fn find(folder: &Path, name: &Name) -> Checked<Self> {
        let path = path_for(folder, name);
        if path.exists() {
            return Self::open(path);
        }
        let files = files_in(folder)?;
        if let Some(file) = files.iter().find(|file| file.name == *name) {
            return Self::open(file.path.clone());
        }
        let stems = || files.iter().map(|file| &file.stem);
        let mut help = "save it with `numpy.save`".to_string();
        if nearest(name, stems()).is_some() {
            help += &format!("; or, of the files there, {}", did_you_mean(name, stems()));
        }
        Err(Diagnostic::error("missing-input", format!("`{}` is missing", path.display()))
            .at_value(name, "this needs it")
            .help(help))
    }

    fn open(path: PathBuf) -> Checked<Self> {
        let mut start = Vec::new();
        let metadata = tuck_files::open(&path).and_then(|file| {
            (&file).take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
            file.metadata()
        });
        let length = metadata.map_err(|error| unreadable(&path, error))?.len();
        let header = tuck_npy::header(&path.to_string_lossy(), &start, length)?;
        let order = if header.is_column_major {
            ElementOrder::ColumnMajor { rows: 1, row: 0 }
        } else {
            ElementOrder::RowMajor
        };
        Ok(Self {
            path,
            ty: header.ty,
            offset: header.offset,
            is_swapped: header.is_swapped,
            order,
        })
    }

    /// Refuses a file that isn't of the type that the model gives `name`.
    pub(crate) fn check_type(&self, name: &Name, wanted: &Type) -> Checked<()> {
        if wanted.admits(&self.ty) {
            return Ok(());
        }
        let has_shape = wanted.admits(&self.ty.with_dtype(wanted.dtype));
        let fix = if has_shape { "convert it with `astype`" } else { "give it that shape" };
        let message =
            format!("`{}` holds {}, but `{name}` is {wanted}", self.path.display(), self.ty);
        Err(Diagnostic::error("bad-npy", message)
            .at_value(name, "here")
            .help(format!("{fix}, and save it again")))
    }

    /// What one replica reads of this file, which is for a parameter of this name and rank.
    pub(crate) fn slice_for(
        &self,
        axis: ReplicaAxis,
        name: &Name,
        rank: usize,
        replica: usize,
    ) -> Checked<Self> {
        let mut slice = self.clone();
        if axis.is_in(&self.ty, name, rank)? {
            slice.ty = self.ty.with_shape(&self.ty.shape[1..]);
            match self.order {
                ElementOrder::RowMajor => slice.offset += (replica * slice.ty.bytes()) as u64,
                ElementOrder::ColumnMajor { .. } => {
                    slice.order =
                        ElementOrder::ColumnMajor { rows: self.ty.shape[0], row: replica };
                }
            }
        }
        Ok(slice)
    }

    /// Whether the elements must be copied one by one. That makes each bool 0 or 1, where NumPy
    /// takes any byte but 0 as true.
    fn needs_rearranging(&self) -> bool {
        matches!(self.order, ElementOrder::ColumnMajor { .. }) || self.ty.dtype == DType::Bool
    }

    /// The elements, in row-major order.
    pub fn read(&self) -> Checked<Tensor> {
        if !self.needs_rearranging() {
            return self.read_as(self.ty.clone());
        }
        let ty = self.ty.clone();
        let flat = |rows: usize| Type::new(self.ty.dtype, [rows * self.ty.elements()]);
        match self.order {
            ElementOrder::RowMajor => {
                let stored = self.read_as(flat(1))?;
                Ok(Tensor::from_fn(ty, |position| stored.get(position)))
            }
            ElementOrder::ColumnMajor { rows, row } => {
                let stored = self.read_as(flat(rows))?;
                let place = |position| column_major(&self.ty.shape, position) * rows + row;
                Ok(Tensor::from_fn(ty, |position| stored.get(place(position))))
            }
        }
    }

    /// The elements in the file's order, as a tensor of type `ty`.
    fn read_as(&self, ty: Type) -> Checked<Tensor> {
        let mut bytes = read_tensor_bytes(&self.path, self.offset, &ty)?;
        if self.is_swapped {
            tuck_npy::swap_bytes(&mut bytes, ty.dtype);
        }
        Tensor::from_bytes(ty, bytes)
            .ok_or_else(|| Diagnostic::bug("a file's elements don't fill its type"))
    }
}

/// Writes a dense, row-major tensor, whose bytes are those of `parts` end to end.
pub(crate) fn write(file: &mut dyn Write, ty: &Type, parts: &[impl AsRef<[u8]>]) -> io::Result<()> {
    use bytemuck::pod_read_unaligned as read;
    let elements = parts.iter().flat_map(|part| part.as_ref().chunks_exact(ty.dtype.bytes()));
    match ty.dtype {
        DType::Bool => write_elements(file, ty, elements.map(|element| element[0] != 0)),
        DType::F16 => write_elements(file, ty, elements.map(read::<f16>)),
        // NumPy has no such type, and saves that of `ml_dtypes` as raw pairs of bytes too.
        DType::BF16 => {
            let raw = npyz::DType::Plain("|V2".parse().map_err(io::Error::other)?);
            write_as(file, ty, raw, elements.map(|it| FixedSizeBytes([it[0], it[1]])))
        }
        DType::F32 => write_elements(file, ty, elements.map(read::<f32>)),
        DType::F64 => write_elements(file, ty, elements.map(read::<f64>)),
        DType::I8 => write_elements(file, ty, elements.map(read::<i8>)),
        DType::I16 => write_elements(file, ty, elements.map(read::<i16>)),
        DType::I32 => write_elements(file, ty, elements.map(read::<i32>)),
        DType::I64 => write_elements(file, ty, elements.map(read::<i64>)),
        DType::U8 => write_elements(file, ty, elements.map(read::<u8>)),
        DType::U16 => write_elements(file, ty, elements.map(read::<u16>)),
        DType::U32 => write_elements(file, ty, elements.map(read::<u32>)),
        DType::U64 => write_elements(file, ty, elements.map(read::<u64>)),
    }
}

fn write_elements<T: AutoSerialize>(
    file: &mut dyn Write,
    ty: &Type,
    elements: impl Iterator<Item = T>,
) -> io::Result<()> {
    write_as(file, ty, T::default_dtype(), elements)
}

fn write_as<T: npyz::Serialize>(
    file: &mut dyn Write,
    ty: &Type,
    stored: npyz::DType,
    elements: impl Iterator<Item = T>,
) -> io::Result<()> {
    let shape: Vec<u64> = ty.shape.iter().map(|&extent| extent as u64).collect();
    let options = npyz::WriteOptions::new().dtype(stored).shape(&shape);
    let mut writer = options.writer(file).begin_nd()?;
    writer.extend(elements)?;
    writer.finish()
}
