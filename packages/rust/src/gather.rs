//! Each gather gives the options' fill value, or zero, for what a rule for odd indices skips.

use crate::element::Element;
use crate::error::{check, narrow, Result};
use crate::ffi;
use crate::index::Index;
use crate::key::{with_raw_key, KeyPart};
use crate::options::Options;
use crate::view::{View, ViewMut};
use crate::windows::{list, GatherDims};

/// Reads slice `index[i]` of `x` along `axis` into slice i of `out`.
///
/// `out` has the shape of `x` with `axis` replaced by the shape of `index`.
pub fn gather<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    x: impl Into<View<'a, T>>,
    index: impl Into<Index<'a>>,
    axis: i32,
    options: &Options,
) -> Result {
    let (mut out, x, index) = (out.into(), x.into(), index.into());
    let (out, x, index) = (&out.tensor(), &x.tensor(), &index.tensor());
    let options = &options.raw_with_fill::<T>()?;
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_gather(out, x, index, axis, options) })
}

/// Reads `x[indices[i, 0], ..., indices[i, K - 1]]` into `out[i]`.
pub fn gather_nd<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    x: impl Into<View<'a, T>>,
    indices: impl Into<Index<'a>>,
    options: &Options,
) -> Result {
    let (mut out, x, indices) = (out.into(), x.into(), indices.into());
    let (out, x, indices) = (&out.tensor(), &x.tensor(), &indices.tensor());
    let options = &options.raw_with_fill::<T>()?;
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_gather_nd(out, x, indices, options) })
}

/// Reads into `out[p]` the element of `x` at p with its coordinate on `axis` replaced by
/// `index[p]`.
pub fn gather_elements<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    x: impl Into<View<'a, T>>,
    index: impl Into<Index<'a>>,
    axis: i32,
    options: &Options,
) -> Result {
    let (mut out, x, index) = (out.into(), x.into(), index.into());
    let (out, x, index) = (&out.tensor(), &x.tensor(), &index.tensor());
    let options = &options.raw_with_fill::<T>()?;
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_gather_elements(out, x, index, axis, options) })
}

/// StableHLO's gather. `slice_sizes` has one extent for each axis of `x`.
pub fn gather_windows<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    x: impl Into<View<'a, T>>,
    indices: impl Into<Index<'a>>,
    dims: &GatherDims,
    slice_sizes: &[i64],
    options: &Options,
) -> Result {
    let (mut out, x, indices) = (out.into(), x.into(), indices.into());
    let (out, x, indices) = (&out.tensor(), &x.tensor(), &indices.tensor());
    let options = &options.raw_with_fill::<T>()?;
    let (dims, sizes) = (&dims.raw(), list(slice_sizes));
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_gather_windows(out, x, indices, dims, sizes, options) })
}

/// Reads `x[key]` into `out`, by NumPy's rules for keys.
pub fn gather_at<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    x: impl Into<View<'a, T>>,
    key: &[KeyPart],
    options: &Options,
) -> Result {
    let (mut out, x) = (out.into(), x.into());
    let (out, x) = (&out.tensor(), &x.tensor());
    let options = &options.raw_with_fill::<T>()?;
    with_raw_key(key, |key, size| {
        // SAFETY: the arguments meet the terms in `ffi`.
        check(unsafe { ffi::strew_gather_at(out, x, key, size, options) })
    })
}

/// Reads `length` positions on `axis` for each of `starts`, which are as for
/// [`update_cache`](crate::update_cache).
pub fn read_cache<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    cache: impl Into<View<'a, T>>,
    starts: impl Into<Index<'a>>,
    length: usize,
    axis: i32,
    options: &Options,
) -> Result {
    let (mut out, cache, starts) = (out.into(), cache.into(), starts.into());
    let (out, cache, starts) = (&out.tensor(), &cache.tensor(), &starts.tensor());
    let options = &options.raw_with_fill::<T>()?;
    let length = narrow(length, "length")?;
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_read_cache(out, cache, starts, length, axis, options) })
}
