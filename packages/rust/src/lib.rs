//! Exact, fast scatter and gather, on the CPU.
//!
//! A result has the bits of the serial loop over the index, whatever the layout and the number of
//! threads. Each function writes to its first argument, and leaves that as it was if it fails.
//!
//! ```
//! use strew::{Bounds, Op, Options};
//!
//! let mut x = [10.0, 11.0, 12.0];
//! let options = Options::new().bounds(Bounds::Drop);
//! strew::scatter(&mut x, &[1, 1, 5], &[1.0, 2.0, 3.0], Op::Add, 0, &options)?;
//! assert_eq!(x, [10.0, 14.0, 12.0]);
//! # Ok::<(), strew::Error>(())
//! ```
//!
//! A reference to a slice, an array or a `Vec` is a tensor with one axis. [`View`] and [`ViewMut`]
//! give it any shape and order. A negative `axis` counts from the last.
//!
//! strew's threads live until the process ends, so never unload a shared library that used them.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod element;
mod error;
mod ffi;
mod gather;
mod index;
mod key;
mod layout;
mod options;
mod plan;
mod scatter;
mod segments;
pub mod tenferro;
mod view;
mod windows;

pub use element::{Bf16, Complex, Element, Integer, F16};
pub use error::{Error, ErrorKind, Result};
pub use gather::{gather, gather_at, gather_elements, gather_nd, gather_windows, read_cache};
pub use index::Index;
pub use key::KeyPart;
pub use options::{Accumulator, Bounds, Nan, Negative, Op, Options};
pub use plan::Plan;
pub use scatter::{
    scatter, scatter_at, scatter_elements, scatter_nd, scatter_windows, update_cache,
};
pub use segments::{segment_log_softmax, segment_reduce, segment_shape, segment_softmax};
pub use tenferro::set_at;
pub use view::{View, ViewMut};
pub use windows::{GatherDims, ScatterDims};
