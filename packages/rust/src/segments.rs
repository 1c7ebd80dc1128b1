use crate::element::Element;
use crate::error::{check, narrow, Result};
use crate::ffi;
use crate::index::Index;
use crate::options::{Op, Options};
use crate::view::{View, ViewMut};

fn raw_count(num_segments: Option<usize>) -> Result<i64> {
    num_segments.map_or(Ok(ffi::NONE), |count| narrow(count, "num_segments"))
}

/// The shape of the output of [`segment_reduce`]. `num_segments` defaults to the largest id plus 1.
pub fn segment_shape<'a, T: Element>(
    data: impl Into<View<'a, T>>,
    ids: impl Into<Index<'a>>,
    num_segments: Option<usize>,
    options: &Options,
) -> Result<Vec<usize>> {
    let (data, ids, count) = (data.into(), ids.into(), raw_count(num_segments)?);
    let (data, ids) = (&data.tensor(), &ids.tensor());
    let mut shape = ffi::Shape::default();
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_segment_shape(data, ids, count, &options.raw(), &mut shape) })?;
    let extents = &shape.extents[..shape.ndim as usize];
    Ok(extents.iter().map(|&extent| extent as usize).collect())
}

/// Folds the slices of `data` that share an id, in order, into that id's slice of `out`.
///
/// The shape of `data` begins with that of `ids`, which need not be sorted. `out` holds `i64` for
/// `Count`, `Argmin` and `Argmax`. Otherwise `data` is converted to the type of `out`, which may be
/// of its own kind or of a later one among bool, integers, floats and complex numbers. That type
/// must hold every value of the data's, except that integers may be summed or multiplied in any
/// integer type, and any arithmetic on them may be in `f32` or wider.
///
/// An empty segment gives the options' fill value. By default that is 0, but 1 for `Mul`, all bits
/// set for `And`, -inf for `Logsumexp` and -1 for a position.
pub fn segment_reduce<'a, T: Element, U: Element>(
    out: impl Into<ViewMut<'a, U>>,
    data: impl Into<View<'a, T>>,
    ids: impl Into<Index<'a>>,
    op: Op,
    options: &Options,
) -> Result {
    let (mut out, data, ids) = (out.into(), data.into(), ids.into());
    let (out, data, ids) = (&out.tensor(), &data.tensor(), &ids.tensor());
    let options = &options.raw_with_fill::<U>()?;
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_segment_reduce(out, data, ids, op as i32, options) })
}

/// The softmax of `data` within each segment. `out` has the shape of `data`.
pub fn segment_softmax<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    data: impl Into<View<'a, T>>,
    ids: impl Into<Index<'a>>,
    num_segments: Option<usize>,
    options: &Options,
) -> Result {
    let (mut out, data, ids) = (out.into(), data.into(), ids.into());
    let (out, data, ids) = (&out.tensor(), &data.tensor(), &ids.tensor());
    let options = &options.raw_with_fill::<T>()?;
    let count = raw_count(num_segments)?;
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_segment_softmax(out, data, ids, count, options) })
}

/// The logarithm of [`segment_softmax`], without its underflow.
pub fn segment_log_softmax<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    data: impl Into<View<'a, T>>,
    ids: impl Into<Index<'a>>,
    num_segments: Option<usize>,
    options: &Options,
) -> Result {
    let (mut out, data, ids) = (out.into(), data.into(), ids.into());
    let (out, data, ids) = (&out.tensor(), &data.tensor(), &ids.tensor());
    let options = &options.raw_with_fill::<T>()?;
    let count = raw_count(num_segments)?;
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_segment_log_softmax(out, data, ids, count, options) })
}
