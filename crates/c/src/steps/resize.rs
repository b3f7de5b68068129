//! Resampling, from a table of taps for each axis that changes.

use tuck_ir::{Limit, Scalar};
use tuck_ops::Checked;
use tuck_ops::primitive::Resize;

use crate::array::Point;
use crate::function::Draft;
use crate::memory::Place;
use crate::scalar::{lane, literal};

pub(super) fn resize(op: &Resize, x: &Place, result: &Place) -> Checked<Draft> {
    let resized =
        || x.view.axes().iter().enumerate().filter(|(axis, (extent, _))| !op.keeps(*axis, *extent));
    let longest =
        resized().map(|(axis, &(extent, _))| extent.max(op.sizes[axis])).max().unwrap_or(0);
    Limit::RESIZED_IN_C.check(longest, format_args!("an extent of {longest}"))?;
    Ok(Draft::unary(x, result, |code, x, y| {
        let (ty, mut changed) = (lane(x.dtype), Vec::new());
        for (axis, &(extent, stride)) in resized() {
            let taps: Vec<_> =
                (0..op.sizes[axis]).map(|index| op.taps(axis, extent, index)).collect();
            if taps.iter().enumerate().all(|(index, taps)| *taps == [(index, 1.0)]) {
                continue;
            }
            if stride != 0 {
                code.table("idx", &format!("taps{axis}"), taps.iter().flatten().map(|tap| tap.0));
            }
            if !op.picks() {
                let mut starts = vec![0];
                taps.iter().for_each(|taps| starts.push(starts[starts.len() - 1] + taps.len()));
                code.table("idx", &format!("starts{axis}"), starts);
                code.table(
                    ty.name(),
                    &format!("shares{axis}"),
                    taps.iter().flatten().map(|tap| literal(Scalar::Float(tap.1), ty)),
                );
            }
            changed.push(axis);
        }
        let output = Point::of(op.sizes.iter().map(|&extent| code.count(extent)));
        let mut read = output.clone();
        if op.picks() {
            changed.iter().for_each(|&axis| {
                read.indices[axis] = format!("taps{axis}[{}]", output.indices[axis])
            });
            return code.line(format_args!("{} = {};", y.at(&output), x.at(&read)));
        }
        code.line(format_args!("{ty} sum = 0;"));
        code.scope(|code| {
            let mut product = String::new();
            for &axis in &changed {
                let index = &output.indices[axis];
                let tap = code.range(
                    format_args!("starts{axis}[{index}]"),
                    format_args!("starts{axis}[{index} + 1]"),
                );
                read.indices[axis] = format!("taps{axis}[{tap}]");
                product += &format!("shares{axis}[{tap}] * ");
            }
            code.line(format_args!("sum += {product}{};", x.load(&read)));
        });
        code.line(y.store(&output, "sum"));
    }))
}
