//! Tensors as `.npy` files, one for each name in a folder.

use std::fs;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use half::f16;
use npyz::{AutoSerialize, WriterBuilder};
use percent_encoding::{percent_decode_str, percent_encode_byte};
use tuck_ir::{DType, Diagnostic, Name, Tensor, Type, did_you_mean};
use tuck_npy::{Header, MAX_HEADER_BYTES, column_major};
use tuck_ops::Checked;

use crate::disk::unreadable;

/// The file of a tensor, with what a file name can't hold percent-encoded. No two names have one
/// file.
pub(crate) fn path_for(folder: &Path, name: &str) -> PathBuf {
    let reserved = if cfg!(windows) { r#"/\:*?"<>|"# } else { "/" };
    let is_escape = |rest: &[u8]| matches!(rest, [b'%', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
    let encode = |(at, c): (usize, char)| {
        if c.is_ascii_control() || reserved.contains(c) || is_escape(&name.as_bytes()[at..]) {
            percent_encode_byte(c as u8).into()
        } else {
            c.to_string()
        }
    };
    folder.join(name.char_indices().map(encode).collect::<String>() + ".npy")
}

fn stems(folder: &Path) -> Checked<Vec<String>> {
    let entries = fs::read_dir(folder).map_err(|error| unreadable(folder, error))?;
    let mut stems: Vec<String> = entries
        .filter_map(|entry| Some(entry.ok()?.file_name().to_str()?.strip_suffix(".npy")?.into()))
        .collect();
    stems.sort();
    Ok(stems)
}

/// A `.npy` file of a folder.
pub(crate) struct Listed {
    /// The name of its tensor.
    pub(crate) name: Name,
    pub(crate) path: PathBuf,
}

/// The `.npy` files of a folder, in order.
pub(crate) fn files_in(folder: &Path) -> Checked<Vec<Listed>> {
    let listed = |stem: &String| Listed {
        name: percent_decode_str(stem).decode_utf8_lossy().into(),
        path: folder.join(format!("{stem}.npy")),
    };
    Ok(stems(folder)?.iter().map(listed).collect())
}

/// The names of the tensors that a folder has files for.
pub(crate) fn names_in(folder: &Path) -> Checked<Vec<String>> {
    Ok(files_in(folder)?.iter().map(|file| file.name.to_string()).collect())
}

/// A `.npy` file whose header has been read.
#[derive(Clone)]
pub struct Npy {
    pub(crate) path: PathBuf,
    pub(crate) ty: Type,
    offset: u64,
    is_swapped: bool,
    is_column_major: bool,
    /// In a column-major file, the number of interleaved rows, and which of them this is.
    interleaved: (usize, usize),
}

impl Npy {
    /// Opens the file for a name. Any percent-encoding of the name will do.
    pub fn find(folder: &Path, name: &Name) -> Checked<Self> {
        let path = path_for(folder, name);
        if path.exists() {
            return Self::open(path);
        }
        let stems = stems(folder)?;
        match stems.iter().find(|stem| percent_decode_str(stem).decode_utf8_lossy() == **name) {
            Some(stem) => Self::open(folder.join(format!("{stem}.npy"))),
            None => {
                let similar = tuck_ir::nearest(name, &stems).map_or(String::new(), |_| {
                    format!("; or, of the files there, {}", did_you_mean(name, &stems))
                });
                Err(Diagnostic::error("missing-input", format!("`{}` is missing", path.display()))
                    .at_value(name, "this needs it")
                    .help(format!("save it with `numpy.save`{similar}")))
            }
        }
    }

    fn open(path: PathBuf) -> Checked<Self> {
        let mut start = Vec::new();
        let read = tuck_files::open(&path).and_then(|file| {
            (&file).take(MAX_HEADER_BYTES).read_to_end(&mut start).and_then(|_| file.metadata())
        });
        let length = read.map_err(|error| unreadable(&path, error))?.len();
        let Header { ty, offset, is_swapped, is_column_major } =
            tuck_npy::header(&path.to_string_lossy(), &start, length)?;
        Ok(Self { path, ty, offset, is_swapped, is_column_major, interleaved: (1, 0) })
    }

    /// Refuses a file that isn't of the type that the model gives `name`.
    pub(crate) fn expect(self, name: &Name, wanted: &Type) -> Checked<Self> {
        if self.ty == *wanted {
            return Ok(self);
        }
        let fix = if self.ty.shape == wanted.shape {
            "convert it with `astype`"
        } else {
            "give it that shape"
        };
        Err(Diagnostic::error(
            "bad-npy",
            format!("`{}` holds {}, but `{name}` is {wanted}", self.path.display(), self.ty),
        )
        .at_value(name, "here")
        .help(format!("{fix}, and save it again")))
    }

    /// The part of the file at one index of its first axis.
    pub(crate) fn row(self, index: usize) -> Self {
        let ty = self.ty.with_shape(&self.ty.shape[1..]);
        match self.is_column_major {
            true => Self { interleaved: (self.ty.shape[0], index), ty, ..self },
            false => Self { offset: self.offset + (index * ty.bytes()) as u64, ty, ..self },
        }
    }

    /// Where the elements start, if they can be used just as they lie.
    pub(crate) fn plain_offset(&self) -> Option<u64> {
        // NumPy takes any byte but 0 as true.
        (!self.is_swapped && !self.is_column_major && self.ty.dtype != DType::Bool)
            .then_some(self.offset)
    }

    /// The elements, in row-major order.
    pub fn read(&self) -> Checked<Tensor> {
        let (rows, row) = self.interleaved;
        if !self.is_column_major && self.ty.dtype != DType::Bool {
            return read_tensor(&self.path, self.offset, &self.ty, self.is_swapped);
        }
        let flat = Type::new(self.ty.dtype, [rows * self.ty.elements()]);
        let stored = read_tensor(&self.path, self.offset, &flat, self.is_swapped)?;
        Ok(Tensor::from_fn(self.ty.clone(), |position| {
            stored.get(if self.is_column_major {
                column_major(&self.ty.shape, position) * rows + row
            } else {
                position
            })
        }))
    }
}

/// The tensor whose dense bytes lie at an offset of a file.
pub(crate) fn read_tensor(
    path: &Path,
    offset: u64,
    ty: &Type,
    is_swapped: bool,
) -> Checked<Tensor> {
    let mut bytes = Vec::new();
    let read = tuck_files::open(path).and_then(|mut file| {
        let source = tuck_files::Source::new(path, &file)?;
        file.seek(io::SeekFrom::Start(offset))
            .and_then(|_| file.take(ty.bytes() as u64).read_to_end(&mut bytes))
            .map(|_| source)
    });
    read.map_err(|error| unreadable(path, error))?.check()?;
    bytes.chunks_exact_mut(ty.dtype.bytes()).filter(|_| is_swapped).for_each(<[u8]>::reverse);
    Tensor::from_bytes(ty.clone(), bytes).ok_or_else(|| {
        unreadable(path, format!("it ends within the {ty} at byte {offset}"))
            .help("copy the whole file again")
    })
}

/// Writes a dense, row-major tensor, whose bytes are those of `parts` end to end.
pub(crate) fn write(file: &mut dyn Write, ty: &Type, parts: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let elements = parts.iter().flat_map(|part| part.as_ref().chunks_exact(ty.dtype.bytes()));
    fn typed<T: AutoSerialize>(
        file: &mut dyn Write,
        ty: &Type,
        elements: impl Iterator<Item = T>,
    ) -> io::Result<()> {
        let shape: Vec<u64> = ty.shape.iter().map(|&extent| extent as u64).collect();
        let mut writer =
            npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
        writer.extend(elements)?;
        writer.finish()
    }
    macro_rules! by_type {
        ($($dtype:ident: $rust:ty),*) => {
            match ty.dtype {
                DType::Bool => typed(file, ty, elements.map(|element| element[0] != 0)),
                $(DType::$dtype => typed(file, ty, elements.map(bytemuck::pod_read_unaligned::<$rust>)),)*
            }
        };
    }
    by_type!(F16: f16, F32: f32, F64: f64, I8: i8, I16: i16, I32: i32, I64: i64, U8: u8, U16: u16, U32: u32, U64: u64)
}
