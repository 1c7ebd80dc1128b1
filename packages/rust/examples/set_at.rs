//! JAX's `x.at[ids].set(updates)` on column-major data, as a tenferro program holds it: the
//! overwrite that tenferro's own scatter, which adds and clamps, cannot give.
//!
//!     cargo run --example set_at

use strew::{set_at, View, ViewMut};

fn main() -> strew::Result {
    for ids in [&[1][..], &[1, 1], &[5], &[-1]] {
        let mut x = [10.0, 11.0, 12.0];
        set_at(&mut x, ids, &[99.0])?;
        println!("set {ids:?}: {x:?}");
    }

    // A row of a column-major matrix is not contiguous; the view says so, and nothing is copied.
    let mut matrix = [10.0, 11.0, 12.0, 20.0, 21.0, 22.0];
    let rows = View::column_major(&[1.0, 2.0, 3.0, 4.0], &[2, 2])?;
    set_at(ViewMut::column_major(&mut matrix, &[3, 2])?, &[-1, 0], rows)?;
    println!("rows [-1, 0]: {matrix:?}");
    Ok(())
}
