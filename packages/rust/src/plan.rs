use std::ptr;

use crate::element::Integer;
use crate::error::{check, narrow, Result};
use crate::ffi;
use crate::options::Options;
use crate::view::View;

/// An index whose work is done once: copied, checked, and grouped by destination.
///
/// Pass `&plan` for any call's index; the result is the same. A call is refused if its axis has
/// another extent than the plan. It takes `bounds` from the plan, and `negative` if that was set,
/// and is refused if it asks for others.
#[derive(Debug)]
pub struct Plan(*mut ffi::Plan);

// SAFETY: a plan is immutable, and any thread may destroy it.
unsafe impl Send for Plan {}
// SAFETY: likewise.
unsafe impl Sync for Plan {}

impl Plan {
    /// Plans `index` for an axis of extent `size`.
    pub fn new<'a, I: Integer>(
        index: impl Into<View<'a, I>>,
        size: usize,
        options: &Options,
    ) -> Result<Self> {
        let (index, size) = (index.into(), narrow(size, "size")?);
        let mut plan = ptr::null_mut();
        // SAFETY: the arguments meet the terms in `ffi`.
        check(unsafe { ffi::strew_create_plan(&index.tensor(), size, &options.raw(), &mut plan) })?;
        Ok(Self(plan))
    }

    /// Plans segments that are given by where they start, as the rows of a CSR matrix are:
    /// `[0, 2, 2, 3]` stands for the ids `[0, 0, 2]` and a size of 3.
    pub fn from_offsets<'a, I: Integer>(
        offsets: impl Into<View<'a, I>>,
        options: &Options,
    ) -> Result<Self> {
        let (offsets, options) = (offsets.into(), options.raw());
        let mut plan = ptr::null_mut();
        // SAFETY: the arguments meet the terms in `ffi`.
        check(unsafe {
            ffi::strew_create_plan_from_offsets(&offsets.tensor(), &options, &mut plan)
        })?;
        Ok(Self(plan))
    }

    pub(crate) fn tensor(&self) -> ffi::Tensor<'_> {
        // SAFETY: a plan's index lives as long as the plan, and a copy of it serves as well.
        unsafe { *ffi::strew_plan_index(self.0) }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: this is the plan's only owner.
        unsafe { ffi::strew_destroy_plan(self.0) }
    }
}
