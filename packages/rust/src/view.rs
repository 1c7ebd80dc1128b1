use crate::element::{dtype_of, Element};
use crate::error::Result;
use crate::ffi;
use crate::layout::Layout;

/// A slice, read as a tensor of up to 16 axes. It cannot outlive the slice:
///
/// ```compile_fail,E0505
/// let data = vec![1.0, 2.0];
/// let view = strew::View::from(&data);
/// drop(data);
/// strew::set_at(&mut [0.0; 2], &[0, 1], view);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    data: &'a [T],
    layout: Layout,
}

/// A slice, written as a tensor. No input of the same call can borrow that slice:
///
/// ```compile_fail,E0502
/// let mut data = [1.0, 2.0];
/// strew::set_at(&mut data, &[1, 0], &data);
/// ```
///
/// Pass `&mut view` to use a view again afterwards.
#[derive(Debug)]
pub struct ViewMut<'a, T> {
    data: &'a mut [T],
    layout: Layout,
}

impl<'a, T: Element> View<'a, T> {
    /// All of `data`, with the last axis contiguous, as in C and NumPy.
    pub fn row_major(data: &'a [T], shape: &[usize]) -> Result<Self> {
        Layout::row_major(data.len(), shape).map(|layout| Self { data, layout })
    }

    /// All of `data`, with the first axis contiguous, as in Fortran and tenferro.
    pub fn column_major(data: &'a [T], shape: &[usize]) -> Result<Self> {
        Layout::column_major(data.len(), shape).map(|layout| Self { data, layout })
    }

    /// Element (i, j, ...) is `data[offset + i * strides[0] + j * strides[1] + ...]`. Strides may
    /// be negative or zero. Fails if an element would lie outside `data`.
    pub fn strided(
        data: &'a [T],
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Layout::strided(data.len(), shape, strides, offset).map(|layout| Self { data, layout })
    }

    /// For an input only.
    pub(crate) fn tensor(&self) -> ffi::Tensor<'_> {
        self.layout
            .tensor(self.data.as_ptr() as *mut _, dtype_of::<T>())
    }

    pub(crate) fn into_parts(self) -> (*const T, Layout) {
        (self.data.as_ptr(), self.layout)
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// As [`View::row_major`].
    pub fn row_major(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        Layout::row_major(data.len(), shape).map(|layout| Self { data, layout })
    }

    /// As [`View::column_major`].
    pub fn column_major(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        Layout::column_major(data.len(), shape).map(|layout| Self { data, layout })
    }

    /// As [`View::strided`]. A call refuses to write to a view that may overlap itself; any slice
    /// or transpose of a dense tensor is fine.
    pub fn strided(
        data: &'a mut [T],
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Layout::strided(data.len(), shape, strides, offset).map(|layout| Self { data, layout })
    }

    pub(crate) fn tensor(&mut self) -> ffi::Tensor<'_> {
        self.layout
            .tensor(self.data.as_mut_ptr().cast(), dtype_of::<T>())
    }
}

impl<'a, T: Element> From<&'a [T]> for View<'a, T> {
    fn from(data: &'a [T]) -> Self {
        let layout = Layout::whole(data.len());
        Self { data, layout }
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for View<'a, T> {
    fn from(data: &'a [T; N]) -> Self {
        data[..].into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for View<'a, T> {
    fn from(data: &'a Vec<T>) -> Self {
        data[..].into()
    }
}

impl<'a, T: Element> From<&'a ViewMut<'_, T>> for View<'a, T> {
    fn from(view: &'a ViewMut<'_, T>) -> Self {
        let (data, layout) = (&*view.data, view.layout);
        Self { data, layout }
    }
}

impl<'a, T: Element> From<&'a mut [T]> for ViewMut<'a, T> {
    fn from(data: &'a mut [T]) -> Self {
        let layout = Layout::whole(data.len());
        Self { data, layout }
    }
}

impl<'a, T: Element, const N: usize> From<&'a mut [T; N]> for ViewMut<'a, T> {
    fn from(data: &'a mut [T; N]) -> Self {
        data.as_mut_slice().into()
    }
}

impl<'a, T: Element> From<&'a mut Vec<T>> for ViewMut<'a, T> {
    fn from(data: &'a mut Vec<T>) -> Self {
        data.as_mut_slice().into()
    }
}

impl<'a, T: Element> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        let (data, layout) = (&mut *view.data, view.layout);
        Self { data, layout }
    }
}
