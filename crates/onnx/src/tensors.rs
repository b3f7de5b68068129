//! ONNX's types, and the ways in which it stores a tensor's elements.

use bytes::Bytes;
use tuck_import::{
    DeclaredElement, DeclaredType, Dim, StaticValues, WeightData, tensor_from_bytes,
};
use tuck_ir::{DType, Diagnostic, Tensor, Type};
use tuck_ops::Checked;

use crate::errors::{limitation, malformed};
use crate::proto;

/// The code for an element type that is left open.
pub(crate) const UNDEFINED_DTYPE: i64 = 0;

/// The names of the element types that the first opsets had, in the order of their codes from 1.
const DTYPE_NAMES: [&str; 13] = [
    "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL", "FLOAT16",
    "DOUBLE", "UINT32", "UINT64",
];

/// The element type that has this code in `TensorProto.DataType`.
pub(crate) fn dtype(code: i64) -> Checked<DType> {
    match code {
        1 => Ok(DType::F32),
        2 => Ok(DType::U8),
        3 => Ok(DType::I8),
        4 => Ok(DType::U16),
        5 => Ok(DType::I16),
        6 => Ok(DType::I32),
        7 => Ok(DType::I64),
        9 => Ok(DType::Bool),
        10 => Ok(DType::F16),
        11 => Ok(DType::F64),
        12 => Ok(DType::U32),
        13 => Ok(DType::U64),
        16 => Ok(DType::BF16),
        _ => Err(unsupported_dtype(code)),
    }
}

fn unsupported_dtype(code: i64) -> Diagnostic {
    let elements = match code {
        8 => "strings",
        14 | 15 => "complex numbers",
        17..=20 | 23 | 24 | 27 | 28 => "floats of 8 bits or fewer",
        21 | 22 => "4-bit integers, other than as initializers",
        25 | 26 => "integers of under 4 bits",
        _ => &format!("the element type numbered {code}"),
    };
    limitation("onnx-type", format!("tuck doesn't support {elements}"))
        .help("export the model with f16, bf16, f32, f64, bool, or integers of 8 to 64 bits")
}

/// The element type of this name, as the first opsets write it.
pub(crate) fn dtype_named(name: &str) -> Checked<DType> {
    match DTYPE_NAMES.iter().position(|&known| known == name) {
        Some(position) => dtype(position as i64 + 1),
        None => Err(malformed(format!("`{name}` is not an element type"))),
    }
}

pub(crate) fn tensor_type(code: i32, dims: &[i64]) -> Checked<Type> {
    let dtype = dtype(code.into())?;
    let shape: Result<Vec<usize>, _> = dims.iter().map(|&extent| extent.try_into()).collect();
    let ty = Type::new(dtype, shape.map_err(|_| malformed("an extent is negative"))?);
    ty.check_size()?;
    Ok(ty)
}

fn dense_tensor(ty: &Type, bytes: Vec<u8>) -> Checked<Tensor> {
    let length = bytes.len() as u64;
    tensor_from_bytes(ty, bytes).ok_or_else(|| wrong_length(ty, length))
}

fn wrong_length(ty: &Type, length: u64) -> Diagnostic {
    malformed(format!("{ty} takes {} bytes, but its data has {length}", ty.bytes()))
}

impl proto::ValueInfo {
    pub(crate) fn declared_type(&self) -> DeclaredType {
        let Some(tensor) = self.ty.as_ref().and_then(|ty| ty.tensor.as_ref()) else {
            return DeclaredType { element: DeclaredElement::NotATensor, dims: None };
        };
        let element = match i64::from(tensor.dtype) {
            UNDEFINED_DTYPE => DeclaredElement::Unstated,
            code => dtype(code).map_or_else(DeclaredElement::Unsupported, DeclaredElement::Known),
        };
        let dims = tensor.shape.as_ref().map(|shape| shape.dims.iter().map(dim).collect());
        DeclaredType { element, dims }
    }
}

fn dim(dimension: &proto::Dimension) -> Dim {
    if let Some(Ok(extent)) = dimension.extent.map(usize::try_from) {
        return Dim::Fixed(extent);
    }
    match dimension.name.as_str() {
        // Exporters write these for axes that have nothing to do with one another.
        "" | "?" | "-1" | "None" => Dim::Unknown,
        name => Dim::Named(name.into()),
    }
}

impl proto::Tensor {
    pub(crate) fn ty(&self) -> Checked<Type> {
        tensor_type(self.dtype, &self.dims)
    }

    pub(crate) fn is_float(&self) -> bool {
        tensor_type(self.dtype, &[]).is_ok_and(|ty| ty.dtype.is_float())
    }

    /// Where the elements are. It leaves them untouched if they lie densely in `file`, which is the
    /// whole model.
    pub(crate) fn locate(&self, file: &[u8]) -> Checked<WeightData> {
        let ty = self.ty()?;
        // The decoder gives slices of the file, so their addresses give their offsets.
        if !self.is_external
            && let [run] = self.dense_runs(ty.dtype)
            && run.len() == ty.bytes()
            && file.as_ptr_range().contains(&run.as_ptr())
        {
            let offset = run.as_ptr().addr() - file.as_ptr().addr();
            return Ok(WeightData::Inline { offset: offset as u64 });
        }
        self.data()
    }

    /// The place of the elements if they are external, and otherwise a copy of them.
    pub(crate) fn data(&self) -> Checked<WeightData> {
        let ty = self.ty()?;
        if self.is_external {
            self.external_data(&ty)
        } else {
            self.decode(&ty).map(WeightData::Decoded)
        }
    }

    /// The elements, from whichever file holds them.
    pub(crate) fn read(&self, statics: &mut StaticValues) -> Checked<Tensor> {
        statics.stored.read(&self.data()?, &self.ty()?)
    }

    /// The runs of dense bytes that hold the elements. There are none if those are varints.
    fn dense_runs(&self, dtype: DType) -> &[Bytes] {
        match (&self.raw, dtype) {
            (Some(raw), _) => std::slice::from_ref(raw),
            (None, DType::F32) => &self.floats,
            (None, DType::F64) => &self.doubles,
            (None, _) => &[],
        }
    }

    fn decode(&self, ty: &Type) -> Checked<Tensor> {
        let runs = self.dense_runs(ty.dtype);
        if let [run] = runs
            && run.len() != ty.bytes()
        {
            return Err(wrong_length(ty, run.len() as u64));
        }
        let mut bytes = runs.concat();
        if bytes.is_empty() {
            // Each varint holds one element in its low bytes.
            let narrow = self.narrow_ints.iter().map(|&int| i64::from(int));
            let signed = narrow.chain(self.ints.iter().copied()).map(i64::cast_unsigned);
            for word in signed.chain(self.unsigned_ints.iter().copied()) {
                bytes.extend(&word.to_le_bytes()[..ty.dtype.bytes()]);
            }
        }
        dense_tensor(ty, bytes)
    }

    fn external_data(&self, ty: &Type) -> Checked<WeightData> {
        let Some(location) = self.external_file() else {
            return Err(malformed("its data is external, but no file is named"));
        };
        if let Some(length) = self.external_number("length")?
            && length != ty.bytes() as u64
        {
            return Err(wrong_length(ty, length));
        }
        let offset = self.external_number("offset")?.unwrap_or(0);
        Ok(WeightData::External { location: location.into(), offset })
    }

    /// The file that holds the elements, if they are external and one is named.
    pub(crate) fn external_file(&self) -> Option<&str> {
        self.external_entry("location").filter(|location| self.is_external && !location.is_empty())
    }

    /// If a key is given twice, the last entry holds.
    fn external_entry(&self, key: &str) -> Option<&str> {
        let entry = self.external.iter().rfind(|entry| entry.key == key)?;
        Some(&entry.value)
    }

    fn external_number(&self, key: &str) -> Checked<Option<u64>> {
        let Some(text) = self.external_entry(key) else { return Ok(None) };
        let number = text.parse().map_err(|_| {
            malformed(format!("its {key} is `{text}`, which is not a number of bytes"))
        })?;
        Ok(Some(number))
    }
}

impl proto::Sparse {
    pub(crate) fn ty(&self) -> Checked<Type> {
        tensor_type(self.values.dtype, &self.dims)
    }

    /// The dense tensor, with its zeros written out.
    pub(crate) fn read(&self, statics: &mut StaticValues) -> Checked<Tensor> {
        let ty = self.ty()?;
        // A small file can describe a huge tensor.
        statics.spend(ty.elements() as u64)?;
        let values = self.values.read(statics)?;
        let indices = self.indices.read(statics)?;
        let count = values.ty().elements();
        // A row-major position is an index into the flattened tensor.
        let extents = match *indices.ty().shape {
            [rows] if rows == count => &[ty.elements()][..],
            [rows, rank] if rows == count && rank == ty.rank() => &ty.shape[..],
            _ => return Err(malformed("a sparse tensor needs one index for each value")),
        };
        let width = ty.dtype.bytes();
        let mut bytes = vec![0; ty.bytes()];
        for (row, element) in values.bytes().chunks(width).enumerate() {
            let position = row_major_position(&indices, row, extents)
                .ok_or_else(|| malformed("an index of a sparse tensor is out of range"))?;
            bytes[position * width..][..width].copy_from_slice(element);
        }
        dense_tensor(&ty, bytes)
    }
}

/// The position that one row of `indices` names, if it lies within these extents.
fn row_major_position(indices: &Tensor, row: usize, extents: &[usize]) -> Option<usize> {
    let mut position = 0;
    for (axis, &extent) in extents.iter().enumerate() {
        let index = usize::try_from(indices.get(row * extents.len() + axis).as_int()).ok()?;
        if index >= extent {
            return None;
        }
        position = position * extent + index;
    }
    Some(position)
}
