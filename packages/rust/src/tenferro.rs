//! The scatter and gather of tenferro, with its rules, and the overwrite that it lacks.

use crate::element::Element;
use crate::error::{check, Result};
use crate::ffi;
use crate::index::Index;
use crate::view::{View, ViewMut};
use crate::windows::{list, GatherDims, ScatterDims};

/// JAX's `x.at[ids].set(updates)`, in place, for `ids` with one axis into axis 0 of `x`.
///
/// The last duplicate wins, a negative id counts from the end, and one out of range is dropped.
pub fn set_at<'a, T: Element>(
    x: impl Into<ViewMut<'a, T>>,
    ids: impl Into<Index<'a>>,
    updates: impl Into<View<'a, T>>,
) -> Result {
    let (mut x, ids, updates) = (x.into(), ids.into(), updates.into());
    let (x, ids, updates) = (&x.tensor(), &ids.tensor(), &updates.tensor());
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_tenferro_set_at(x, x, ids, updates) })
}

/// tenferro's scatter, in place. It only adds, clamps every window inside, and visits the index
/// positions column-major. Indices are `i32` or `i64`.
pub fn scatter<'a, T: Element>(
    x: impl Into<ViewMut<'a, T>>,
    indices: impl Into<Index<'a>>,
    updates: impl Into<View<'a, T>>,
    config: &ScatterDims,
) -> Result {
    let (mut x, indices, updates) = (x.into(), indices.into(), updates.into());
    let (x, indices, updates) = (&x.tensor(), &indices.tensor(), &updates.tensor());
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_tenferro_scatter(x, x, indices, updates, &config.raw()) })
}

/// tenferro's gather, which clamps in the same way.
pub fn gather<'a, T: Element>(
    out: impl Into<ViewMut<'a, T>>,
    x: impl Into<View<'a, T>>,
    indices: impl Into<Index<'a>>,
    config: &GatherDims,
    slice_sizes: &[i64],
) -> Result {
    let (mut out, x, indices) = (out.into(), x.into(), indices.into());
    let (out, x, indices) = (&out.tensor(), &x.tensor(), &indices.tensor());
    // SAFETY: the arguments meet the terms in `ffi`.
    check(unsafe { ffi::strew_tenferro_gather(out, x, indices, &config.raw(), list(slice_sizes)) })
}
