use std::os::raw::c_void;

use crate::element::{dtype_of, Integer};
use crate::ffi;
use crate::layout::Layout;
use crate::plan::Plan;
use crate::view::View;

/// What any call takes as its index: a [`View`] of integers, a reference to a slice, an array or a
/// `Vec` of them, or a `&`[`Plan`].
#[derive(Clone, Copy, Debug)]
pub struct Index<'a>(Source<'a>);

#[derive(Clone, Copy, Debug)]
#[allow(clippy::large_enum_variant)] // A box would cost each call an allocation.
enum Source<'a> {
    /// The parts of a `View<'a, _>`.
    View(*const c_void, ffi::DType, Layout),
    Plan(&'a Plan),
}

// SAFETY: the pointer stands for a shared slice of integers.
unsafe impl Send for Index<'_> {}
// SAFETY: likewise.
unsafe impl Sync for Index<'_> {}

impl Index<'_> {
    pub(crate) fn tensor(&self) -> ffi::Tensor<'_> {
        match &self.0 {
            Source::View(slice, dtype, layout) => layout.tensor(*slice as *mut _, *dtype),
            Source::Plan(plan) => plan.tensor(),
        }
    }
}

impl<'a, I: Integer> From<View<'a, I>> for Index<'a> {
    fn from(view: View<'a, I>) -> Self {
        let (slice, layout) = view.into_parts();
        Self(Source::View(slice.cast(), dtype_of::<I>(), layout))
    }
}

impl<'a, I: Integer> From<&'a [I]> for Index<'a> {
    fn from(data: &'a [I]) -> Self {
        View::from(data).into()
    }
}

impl<'a, I: Integer, const N: usize> From<&'a [I; N]> for Index<'a> {
    fn from(data: &'a [I; N]) -> Self {
        View::from(data).into()
    }
}

impl<'a, I: Integer> From<&'a Vec<I>> for Index<'a> {
    fn from(data: &'a Vec<I>) -> Self {
        View::from(data).into()
    }
}

impl<'a> From<&'a Plan> for Index<'a> {
    fn from(plan: &'a Plan) -> Self {
        Self(Source::Plan(plan))
    }
}
