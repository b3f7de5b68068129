//! The tensors that a file stores: their types, and where their elements are.

use std::path::{Component, Path};

use bytes::Bytes;
use tuck_ir::{DType, Diagnostic, Scalar, Tensor, Type};
use tuck_ops::Checked;

use crate::{WeightData, malformed, proto};

/// The element type that ONNX gives this number.
pub(crate) fn dtype(code: i64) -> Checked<DType> {
    let name = match code {
        1 => return Ok(DType::F32),
        2 => return Ok(DType::U8),
        3 => return Ok(DType::I8),
        4 => return Ok(DType::U16),
        5 => return Ok(DType::I16),
        6 => return Ok(DType::I32),
        7 => return Ok(DType::I64),
        9 => return Ok(DType::Bool),
        10 => return Ok(DType::F16),
        11 => return Ok(DType::F64),
        12 => return Ok(DType::U32),
        13 => return Ok(DType::U64),
        8 => "strings",
        14 | 15 => "complex numbers",
        16 => "bfloat16",
        17..=20 | 23 | 24 | 27 | 28 => "floats of 8 bits or fewer",
        21 | 22 | 25 | 26 => "integers of under 8 bits",
        _ => &format!("the element type numbered {code}"),
    };
    Err(Diagnostic::error("onnx-type", format!("tuck doesn't support {name}"))
        .help("export the model with f16, f32, f64, bool, or integers of 8 to 64 bits"))
}

/// The element type of this name, as the first opsets write it.
pub(crate) fn dtype_named(name: &str) -> Checked<DType> {
    let names =
        "FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32 UINT64"
            .split(' ');
    let code = (1..).zip(names).find(|known| known.1 == name);
    dtype(code.ok_or_else(|| malformed(format!("`{name}` is no element type")))?.0)
}

fn type_of(code: i32, dims: &[i64]) -> Checked<Type> {
    let shape: Result<Vec<_>, _> = dims.iter().map(|&extent| usize::try_from(extent)).collect();
    sized(Type::new(dtype(code.into())?, shape.map_err(|_| malformed("an extent is negative"))?))
}

/// The tensor whose dense elements these are.
pub(crate) fn from_bytes(ty: &Type, bytes: Vec<u8>) -> Checked<Tensor> {
    let length = bytes.len();
    let tensor =
        Tensor::from_bytes(ty.clone(), bytes).ok_or_else(|| wrong_length(ty, length as u64))?;
    // Kernels take a bool to be exactly 0 or 1.
    Ok(if ty.dtype == DType::Bool {
        Tensor::from_fn(ty.clone(), |position| tensor.get(position))
    } else {
        tensor
    })
}

/// The refusal of external data that is not, or may not be, where the model is.
pub(crate) fn outside(location: &str) -> Diagnostic {
    let message = format!("its data is in `{location}`, which leads outside the model's directory");
    Diagnostic::error("onnx-external", message)
        .help("keep the data beside the model, and name it by a relative path with no `..` and no link that leads out")
}

/// The refusal of external data that may be any file of its disk, under a name in the folder.
pub(crate) fn hard_linked(location: &str) -> Diagnostic {
    let message = format!(
        "its data is in `{location}`, which has another hard link, and so may be a file from \
         outside the model's directory"
    );
    Diagnostic::error("onnx-external", message)
        .help("if it is the model's own data, replace it with a copy of itself")
}

impl proto::Sparse {
    pub(crate) fn ty(&self) -> Checked<Type> {
        type_of(self.values.dtype, &self.dims)
    }

    /// The dense tensor, given the elements of both parts.
    pub(crate) fn spread(&self, values: &Tensor, indices: &Tensor) -> Checked<Tensor> {
        let (ty, count) = (self.ty()?, values.ty().elements());
        let extents = match *indices.ty().shape {
            [rows] if rows == count => &[ty.elements()][..],
            [rows, rank] if rows == count && rank == ty.rank() => &ty.shape[..],
            _ => return Err(malformed("a sparse tensor needs one index for each value")),
        };
        let (mut bytes, width) = (vec![0; ty.bytes()], ty.dtype.bytes());
        for (row, value) in values.bytes().chunks(width).enumerate() {
            let position = extents.iter().enumerate().try_fold(0, |position, (axis, &extent)| {
                let index =
                    usize::try_from(indices.get(row * extents.len() + axis).as_int()).ok()?;
                (index < extent).then(|| position * extent + index)
            });
            let position =
                position.ok_or_else(|| malformed("an index of a sparse tensor is out of range"))?;
            bytes[position * width..][..width].copy_from_slice(value);
        }
        from_bytes(&ty, bytes)
    }
}

/// The type, unless it is too large to plan.
pub(crate) fn sized(ty: Type) -> Checked<Type> {
    ty.check_size()?;
    Ok(ty)
}

impl proto::Tensor {
    pub(crate) fn ty(&self) -> Checked<Type> {
        type_of(self.dtype, &self.dims)
    }

    /// The runs of dense bytes that hold the elements. There are none if those are varints.
    fn dense(&self, dtype: DType) -> &[Bytes] {
        match (&self.raw, dtype) {
            (Some(raw), _) => std::slice::from_ref(raw),
            (None, DType::F32) => &self.floats,
            (None, DType::F64) => &self.doubles,
            _ => &[],
        }
    }

    /// The elements, copied out of the model's own file.
    fn decode(&self) -> Checked<Tensor> {
        let ty = self.ty()?;
        let mut bytes = self.dense(ty.dtype).concat();
        if bytes.is_empty() {
            let signed =
                self.narrow_ints.iter().map(|&x| i64::from(x)).chain(self.ints.iter().copied());
            let words = signed.map(i64::cast_unsigned).chain(self.unsigned_ints.iter().copied());
            words.for_each(|word| bytes.extend(&word.to_le_bytes()[..ty.dtype.bytes()]));
        }
        from_bytes(&ty, bytes)
    }

    /// Where the elements are, found without touching them where possible. `file` is the whole
    /// model.
    pub(crate) fn locate(&self, file: &[u8]) -> Checked<WeightData> {
        let ty = self.ty()?;
        if self.is_external {
            return self.locate_external(&ty);
        }
        match self.dense(ty.dtype) {
            [run] if run.len() != ty.bytes() => Err(wrong_length(&ty, run.len() as u64)),
            [run] if file.as_ptr_range().contains(&run.as_ptr()) => Ok(WeightData::Inline {
                offset: (run.as_ptr().addr() - file.as_ptr().addr()) as u64,
            }),
            _ => self.decode().map(WeightData::Decoded),
        }
    }

    fn locate_external(&self, ty: &Type) -> Checked<WeightData> {
        let entry = |key: &str| {
            self.external.iter().rfind(|entry| entry.key == key).map(|entry| &entry.value)
        };
        let number = |key: &str| {
            let parse = |text: &String| {
                text.parse().map_err(|_| malformed(format!("its {key} is `{text}`")))
            };
            entry(key).map(parse).transpose()
        };
        let location = entry("location").filter(|location| !location.is_empty());
        let location =
            location.ok_or_else(|| malformed("its data is external, but no file is named"))?;
        if !Path::new(location)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(outside(location));
        }
        match number("length")? {
            Some(length) if length != ty.bytes() as u64 => Err(wrong_length(ty, length)),
            _ => Ok(WeightData::External {
                location: location.clone(),
                offset: number("offset")?.unwrap_or(0),
            }),
        }
    }
}

fn wrong_length(ty: &Type, length: u64) -> Diagnostic {
    malformed(format!("{ty} takes {} bytes, but its data has {length}", ty.bytes()))
}

/// A vector of these elements.
pub(crate) fn vector(dtype: DType, elements: &[Scalar]) -> Tensor {
    Tensor::from_fn(Type::new(dtype, [elements.len()]), |position| elements[position])
}
