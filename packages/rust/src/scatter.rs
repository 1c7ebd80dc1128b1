//! Each scatter works in place. It visits the index positions in row-major order, whatever their
//! layout, and combines one whole window before the next.

use crate::element::Element;
use crate::error::{check, Result};
use crate::ffi;
use crate::index::Index;
use crate::key::{with_raw_key, KeyPart};
use crate::options::{Op, Options};
use crate::view::{View, ViewMut};
use crate::windows::ScatterDims;

/// Folds slice i of `updates` into slice `index[i]` of `x` along `axis`, in place.
///
/// `index` has any rank, and `updates` broadcasts to the shape of `x` with `axis` replaced by the
/// shape of `index`.
pub fn scatter<'a, T: Element>(
    x: impl Into<ViewMut<'a, T>>,
    index: impl Into<Index<'a>>,
    updates: impl Into<View<'a, T>>,
    op: Op,
    axis: i32,
    options: &Options,
) -> Result {
    let (mut x, index, updates) = (x.into(), index.into(), updates.into());
    let (x, index, updates) = (&x.tensor(), &index.tensor(), &updates.tensor());
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_scatter(x, x, index, updates, op as i32, axis, &options.raw()) })
}

/// Folds `updates[i]` into `x[indices[i, 0], ..., indices[i, K - 1]]`, in place.
///
/// `indices` is `[..., K]`, and `updates` broadcasts to its leading axes and then those of `x`
/// from K on.
pub fn scatter_nd<'a, T: Element>(
    x: impl Into<ViewMut<'a, T>>,
    indices: impl Into<Index<'a>>,
    updates: impl Into<View<'a, T>>,
    op: Op,
    options: &Options,
) -> Result {
    let (mut x, indices, updates) = (x.into(), indices.into(), updates.into());
    let (x, indices, updates) = (&x.tensor(), &indices.tensor(), &updates.tensor());
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_scatter_nd(x, x, indices, updates, op as i32, &options.raw()) })
}

/// Folds `updates[p]` into the element of `x` at p with its coordinate on `axis` replaced by
/// `index[p]`, in place.
///
/// `index` has the rank of `x` and is no larger on the other axes; `updates` broadcasts to it.
pub fn scatter_elements<'a, T: Element>(
    x: impl Into<ViewMut<'a, T>>,
    index: impl Into<Index<'a>>,
    updates: impl Into<View<'a, T>>,
    op: Op,
    axis: i32,
    options: &Options,
) -> Result {
    let (mut x, index, updates) = (x.into(), index.into(), updates.into());
    let (x, index, updates) = (&x.tensor(), &index.tensor(), &updates.tensor());
    let options = &options.raw();
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_scatter_elements(x, x, index, updates, op as i32, axis, options) })
}

/// StableHLO's scatter, in place. `updates` gives the extent of the windows, which may overlap.
pub fn scatter_windows<'a, T: Element>(
    x: impl Into<ViewMut<'a, T>>,
    indices: impl Into<Index<'a>>,
    updates: impl Into<View<'a, T>>,
    op: Op,
    dims: &ScatterDims,
    options: &Options,
) -> Result {
    let (mut x, indices, updates) = (x.into(), indices.into(), updates.into());
    let (x, indices, updates) = (&x.tensor(), &indices.tensor(), &updates.tensor());
    let (dims, options) = (&dims.raw(), &options.raw());
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_scatter_windows(x, x, indices, updates, op as i32, dims, options) })
}

/// Folds `updates` into `x[key]`, in place, by NumPy's rules for keys and broadcasting.
pub fn scatter_at<'a, T: Element>(
    x: impl Into<ViewMut<'a, T>>,
    key: &[KeyPart],
    updates: impl Into<View<'a, T>>,
    op: Op,
    options: &Options,
) -> Result {
    let (mut x, updates) = (x.into(), updates.into());
    let (x, updates) = (&x.tensor(), &updates.tensor());
    with_raw_key(key, |key, size| {
        // SAFETY: the arguments meet the terms in `ffi`.
        check(unsafe { ffi::strew_scatter_at(x, x, key, size, updates, op as i32, &options.raw()) })
    })
}

/// Writes batch entry i of `updates` into `cache` from position `starts[i]` on `axis`.
///
/// `starts` is a scalar for every entry, `[n]`, or `[n, 2]` rows of batch entry and start.
pub fn update_cache<'a, T: Element>(
    cache: impl Into<ViewMut<'a, T>>,
    starts: impl Into<Index<'a>>,
    updates: impl Into<View<'a, T>>,
    axis: i32,
    options: &Options,
) -> Result {
    let (mut cache, starts, updates) = (cache.into(), starts.into(), updates.into());
    let (cache, starts, updates) = (&cache.tensor(), &starts.tensor(), &updates.tensor());
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_update_cache(cache, starts, updates, axis, &options.raw()) })
}
