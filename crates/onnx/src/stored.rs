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
        17..=20 | 23 | 24 => "floats of 8 bits or fewer",
        21 | 22 | 25 | 26 => "integers of under 8 bits",
        _ => &format!("the element type numbered {code}"),
    };
    Err(Diagnostic::error("onnx-type", format!("tuck doesn't support {name}"))
        .help("export the model with f16, f32, f64, bool, or integers of 8 to 64 bits"))
}

/// The type, unless it is too large to plan.
pub(crate) fn sized(ty: Type) -> Checked<Type> {
    ty.check_size().map_err(|why| Diagnostic::error("too-large", why).help("use smaller tensors"))?;
    Ok(ty)
}

impl proto::Tensor {
    pub(crate) fn ty(&self) -> Checked<Type> {
        let shape: Result<Vec<_>, _> = self.dims.iter().map(|&extent| usize::try_from(extent)).collect();
        sized(Type::new(dtype(self.dtype.into())?, shape.map_err(|_| malformed("an extent is negative"))?))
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

    /// The elements, copied out of the file.
    pub(crate) fn read(&self) -> Checked<Tensor> {
        let ty = self.ty()?;
        let mut bytes = self.dense(ty.dtype).concat();
        if bytes.is_empty() {
            let signed = self.narrow_ints.iter().map(|&x| i64::from(x)).chain(self.ints.iter().copied());
            let words = signed.map(i64::cast_unsigned).chain(self.unsigned_ints.iter().copied());
            words.for_each(|word| bytes.extend(&word.to_le_bytes()[..ty.dtype.bytes()]));
        }
        let length = bytes.len();
        let tensor = Tensor::from_bytes(ty.clone(), bytes).ok_or_else(|| wrong_length(&ty, length as u64))?;
        // Kernels take a bool to be exactly 0 or 1.
        Ok(if ty.dtype == DType::Bool { Tensor::from_fn(ty, |position| tensor.get(position)) } else { tensor })
    }

    /// Where the elements are, found without touching them where possible. `file` is the whole model.
    pub(crate) fn locate(&self, file: &[u8]) -> Checked<WeightData> {
        let ty = self.ty()?;
        if self.is_external {
            return self.locate_external(&ty);
        }
        match self.dense(ty.dtype) {
            [run] if run.len() != ty.bytes() => Err(wrong_length(&ty, run.len() as u64)),
            [run] if file.as_ptr_range().contains(&run.as_ptr()) => {
                Ok(WeightData::Inline { offset: (run.as_ptr().addr() - file.as_ptr().addr()) as u64 })
            }
            _ => self.read().map(WeightData::Decoded),
        }
    }

    fn locate_external(&self, ty: &Type) -> Checked<WeightData> {
        let entry = |key: &str| self.external.iter().rfind(|entry| entry.key == key).map(|entry| &entry.value);
        let number = |key: &str| {
            let parse = |text: &String| text.parse().map_err(|_| malformed(format!("its {key} is `{text}`")));
            entry(key).map(parse).transpose()
        };
        let location = entry("location").filter(|location| !location.is_empty());
        let location = location.ok_or_else(|| malformed("its data is external, but no file is named"))?;
        if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            let message = format!("its data is in `{location}`, which may be outside the model's directory");
            return Err(Diagnostic::error("onnx-external", message)
                .help("save the model with a relative location that has no `..`"));
        }
        match number("length")? {
            Some(length) if length != ty.bytes() as u64 => Err(wrong_length(ty, length)),
            _ => Ok(WeightData::External { location: location.clone(), offset: number("offset")?.unwrap_or(0) }),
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
