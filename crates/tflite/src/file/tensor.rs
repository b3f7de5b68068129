//! What a file says of one tensor: its type, its quantization, and where its elements lie.

use std::ops::Range;

use tuck_import::WeightData;
use tuck_ir::{DType, Diagnostic, Limit, Name, Quantization, Scalar, Tensor, Type, counted};
use tuck_ops::Checked;

use super::checked_index;
use super::flatbuffer::Table;
use crate::errors::{malformed, unsupported};

/// The code of the element type that packs two signed numbers into a byte, the low one first.
const INT4: i8 = 17;
const RESOURCE: i8 = 13;

pub(crate) struct TensorInfo {
    /// Its name in tuck's graph, which no other tensor of the model has.
    pub name: Name,
    pub name_in_file: String,
    /// The extents that the model was converted with. An open axis mostly has 1.
    pub shape: Vec<usize>,
    /// The axes that may be given other extents.
    pub open_axes: Vec<usize>,
    /// Whether its operator keeps it from one run to the next.
    pub is_variable: bool,
    type_code: i8,
    /// Where its elements lie in the file. It is empty for a tensor that is computed.
    data: Range<usize>,
    scales: Vec<f32>,
    zero_points: Vec<i64>,
    /// An encoding of its elements that tuck can't read, in words.
    foreign_encoding: Option<&'static str>,
}

impl TensorInfo {
    pub(super) fn decode(table: &Table, buffers: &[Range<usize>]) -> Checked<Self> {
        const SHAPE: usize = 0;
        const TYPE: usize = 1;
        const BUFFER: usize = 2;
        const NAME: usize = 3;
        const QUANTIZATION: usize = 4;
        const IS_VARIABLE: usize = 5;
        const SPARSITY: usize = 6;
        const SHAPE_SIGNATURE: usize = 7;
        const EXTERNAL_BUFFER: usize = 10;

        let shape: Vec<i32> = table.numbers(SHAPE)?;
        Limit::RANK.check(shape.len(), format_args!("a rank of {}", shape.len()))?;
        let signature: Vec<i32> = table.numbers(SHAPE_SIGNATURE)?;
        let is_open = |&axis: &usize| shape[axis] < 0 || signature.get(axis) == Some(&-1);
        let data = match table.number(BUFFER, 0u32)? {
            // Buffer 0 stands for no data, even in a file that has no buffers.
            0 if buffers.is_empty() => 0..0,
            index => buffers[checked_index(index, "buffer", buffers.len())?].clone(),
        };
        let mut tensor = Self {
            name: Name::default(),
            name_in_file: table.text(NAME)?,
            shape: shape.iter().map(|&extent| extent.try_into().unwrap_or(1)).collect(),
            open_axes: (0..shape.len()).filter(is_open).collect(),
            is_variable: table.number(IS_VARIABLE, 0u8)? != 0,
            type_code: table.number(TYPE, 0)?,
            data,
            scales: Vec::new(),
            zero_points: Vec::new(),
            foreign_encoding: None,
        };
        if let Some(quantization) = table.table(QUANTIZATION)? {
            tensor.decode_quantization(&quantization)?;
        }
        if table.has(SPARSITY) {
            tensor.foreign_encoding = Some("sparse tensors");
        }
        if table.number(EXTERNAL_BUFFER, 0u32)? != 0 {
            tensor.foreign_encoding = Some("buffers in other files");
        }
        Ok(tensor)
    }

    /// The field `quantized_dimension` is not read. Each operator knows its channels' axis, and
    /// converters have written a weight's axis on its bias.
    fn decode_quantization(&mut self, table: &Table) -> Checked<()> {
        const SCALES: usize = 2;
        const ZERO_POINTS: usize = 3;
        const DETAILS_TYPE: usize = 4;

        self.scales = table.numbers(SCALES)?;
        self.zero_points = table.numbers(ZERO_POINTS)?;
        if table.number(DETAILS_TYPE, 0u8)? != 0 {
            self.foreign_encoding = Some("quantization by blocks or by several axes");
        }
        Ok(())
    }

    /// Its element type. That of 4-bit integers is i8, to which they are unpacked.
    pub(crate) fn dtype(&self) -> Checked<DType> {
        if let Some(encoding) = self.foreign_encoding {
            return Err(unsupported(encoding));
        }
        let lacking = |what: &str| Err(unsupported(format_args!("tensors of {what}")));
        match self.type_code {
            0 => Ok(DType::F32),
            1 => Ok(DType::F16),
            2 => Ok(DType::I32),
            3 => Ok(DType::U8),
            4 => Ok(DType::I64),
            5 => lacking("strings"),
            6 => Ok(DType::Bool),
            7 => Ok(DType::I16),
            8 | 11 => lacking("complex numbers"),
            9 | INT4 => Ok(DType::I8),
            10 => Ok(DType::F64),
            12 => Ok(DType::U64),
            RESOURCE => lacking("resources"),
            14 => lacking("variants, such as tensor lists"),
            15 => Ok(DType::U32),
            16 => Ok(DType::U16),
            18 => Ok(DType::BF16),
            code => lacking(&format!("the element type {code}")),
        }
    }

    /// Its type as the model was converted.
    pub(crate) fn ty(&self) -> Checked<Type> {
        let ty = Type::new(self.dtype()?, self.shape.clone());
        ty.check_size()?;
        Ok(ty)
    }

    /// Whether it is the handle of a resource variable, and so has no elements.
    pub(crate) fn is_resource(&self) -> bool {
        self.type_code == RESOURCE
    }

    /// Whether the file holds its elements. A tensor with no elements needs no bytes.
    pub(crate) fn is_stored(&self) -> bool {
        let has_data = !self.data.is_empty() || self.foreign_encoding.is_some();
        !self.is_variable && (has_data || self.shape.contains(&0))
    }

    /// Where the elements of a stored tensor are. `file` is the bytes of the model.
    pub(crate) fn locate(&self, file: &[u8]) -> Checked<WeightData> {
        let ty = self.ty()?;
        let is_packed = self.type_code == INT4;
        let needed = if is_packed { ty.elements().div_ceil(2) } else { ty.bytes() };
        if self.data.len() < needed {
            let held = counted(self.data.len(), "byte");
            return Err(malformed(format!("its buffer has {held}, and a {ty} takes {needed}")));
        }
        if !is_packed {
            return Ok(WeightData::Inline { offset: self.data.start as u64 });
        }
        let packed = &file[self.data.clone()];
        Ok(WeightData::Decoded(Tensor::from_fn(ty, |position| {
            // The number is moved to the top of the byte, so that shifting it down keeps its sign.
            let byte = packed[position / 2];
            let at_top = if position % 2 == 0 { byte << 4 } else { byte };
            Scalar::Int((at_top.cast_signed() >> 4).into())
        })))
    }

    /// Whether it has a scale, as the 32-bit bias of a quantized layer has too.
    pub(crate) fn has_scale(&self) -> bool {
        !self.scales.is_empty()
    }

    /// Whether its elements are integers of up to 16 bits that stand for real numbers.
    pub(crate) fn is_quantized(&self) -> bool {
        self.has_scale() && matches!(self.dtype(), Ok(DType::I8 | DType::U8 | DType::I16))
    }

    /// The scale and the zero point that all its elements share.
    pub(crate) fn quantization(&self) -> Checked<Quantization> {
        let scale = self.channel_scales(1)?[0];
        if scale == 0.0 {
            return Err(self.fault("has a scale of 0"));
        }
        Ok(Quantization { scale, zero_point: self.channel_zero_points(1)?[0] })
    }

    /// The integer that stands for 0. It is 0 itself in a tensor that is not quantized.
    pub(crate) fn zero_point(&self) -> Checked<i64> {
        if self.is_quantized() { Ok(self.channel_zero_points(1)?[0]) } else { Ok(0) }
    }

    /// The scale of each channel. That of a channel whose weights are all zero may be 0.
    pub(crate) fn channel_scales(&self, channels: usize) -> Checked<Vec<f32>> {
        if let Some(scale) = self.scales.iter().find(|scale| !(0.0..=f32::MAX).contains(*scale)) {
            return Err(self.fault(&format!("has a scale of {scale}")));
        }
        self.per_channel(&self.scales, "scale", channels)
    }

    /// The zero point of each channel.
    pub(crate) fn channel_zero_points(&self, channels: usize) -> Checked<Vec<i64>> {
        let dtype = self.dtype()?;
        let (least, greatest) = dtype.integer_range().unwrap_or_default();
        let is_outside = |zero: &&i64| !(least..=greatest).contains(&i128::from(**zero));
        if let Some(zero) = self.zero_points.iter().find(is_outside) {
            return Err(self.fault(&format!("has a zero point of {zero}, which is no {dtype}")));
        }
        let zero_points = if self.zero_points.is_empty() { &[0][..] } else { &self.zero_points };
        self.per_channel(zero_points, "zero point", channels)
    }

    fn per_channel<T: Copy>(&self, items: &[T], kind: &str, channels: usize) -> Checked<Vec<T>> {
        match items {
            [shared] => Ok(vec![*shared; channels]),
            _ if items.len() == channels => Ok(items.to_vec()),
            _ => {
                let given = counted(items.len(), kind);
                Err(self.fault(&format!("has {given}, where its operator needs {channels}")))
            }
        }
    }

    fn fault(&self, fault: &str) -> Diagnostic {
        malformed(format!("the tensor `{}` {fault}", self.name))
    }
}
