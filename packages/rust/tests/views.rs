//! A view reaches exactly the elements that it describes, and never leaves its slice.

use strew::{gather, scatter, ErrorKind, Index, Op, Options, Plan, Result, View, ViewMut};

const MAX: usize = usize::MAX;

fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Value, "{error}");
    error.to_string()
}

#[test]
fn both_orders_mean_the_same_tensor() -> Result {
    let options = Options::new();
    let updates = View::row_major(&[10, 20, 30, 40], &[2, 2])?;
    let (mut by_rows, mut by_columns) = ([1, 2, 3, 4, 5, 6], [1, 4, 2, 5, 3, 6]);
    for x in [
        ViewMut::row_major(&mut by_rows, &[2, 3])?,
        ViewMut::column_major(&mut by_columns, &[2, 3])?,
    ] {
        scatter(x, &[2, 0], updates, Op::Add, -1, &options)?;
    }
    assert_eq!(by_rows, [21, 2, 13, 44, 5, 36]);
    assert_eq!(by_columns, [21, 44, 2, 5, 13, 36]);
    Ok(())
}

#[test]
fn a_small_view_is_accepted_exactly_if_it_is_inside() -> Result {
    let data: Vec<isize> = (0..7).collect();
    let mut accepted = 0;
    for case in 0..4 * 4 * 7 * 7 * 9 {
        let (rows, columns, offset) = (case % 4, case / 4 % 4, case / 784);
        let strides = [case / 16 % 7 - 3, case / 112 % 7 - 3];
        let places: Vec<_> = (0..rows * columns)
            .map(|n| offset + n / columns * strides[0] + n % columns * strides[1])
            .collect();
        let shape = [rows as usize, columns as usize];
        let view = View::strided(&data, &shape, &strides, offset as usize);
        if places.iter().all(|place| data.contains(place)) {
            let (mut out, all): (_, Vec<_>) = (vec![-1; places.len()], (0..rows).collect());
            let target = ViewMut::row_major(&mut out, &shape)?;
            gather(target, view?, &all, 0, &Options::new())?;
            assert_eq!(out, places);
            accepted += 1;
        } else {
            assert!(refusal(view).contains("but the slice has 7"));
        }
    }
    assert!(accepted > 4000);
    Ok(())
}

#[test]
fn a_shape_must_fit_its_slice() {
    let mut data = [0_u8; 6];
    let message = refusal(View::row_major(&data, &[2, 2]));
    assert_eq!(message, "shape [2, 2] has 4 elements, but the slice has 6");
    refusal(View::column_major(&data, &[7]));
    refusal(View::strided(&data, &[2, 3], &[1], 0));
    refusal(View::strided(&data[..0], &[], &[], 0));
    refusal(ViewMut::row_major(&mut data, &[7]));
    refusal(ViewMut::column_major(&mut data, &[]));
    refusal(ViewMut::strided(&mut data, &[2], &[6], 0));
    assert!(View::row_major(&data[..1], &[1; 16]).is_ok());
    assert!(refusal(View::row_major(&data[..1], &[1; 17])).contains("16 axes"));
}

#[test]
fn nothing_wraps_around() {
    let data = [0_u8; 4];
    refusal(View::row_major(&data, &[MAX / 2 + 3, 2]));
    refusal(View::row_major(&data[..0], &[0, MAX]));
    refusal(View::column_major(&data[..0], &[MAX / 4, MAX / 4, 0]));
    refusal(View::strided(&data, &[MAX / 2, 3], &[0, 0], 0));
    refusal(View::strided(&data, &[3], &[isize::MIN], 0));
    refusal(View::strided(&data, &[2, 2], &[isize::MAX, isize::MAX], 2));
    refusal(View::strided(&data, &[MAX / 2], &[isize::MIN], MAX));
    refusal(View::strided(&data, &[2], &[1], MAX));
}

#[test]
fn a_stride_that_is_never_taken_may_be_anything() -> Result {
    let mut out = [0.0];
    let one = View::strided(&[1.0, 2.0], &[1], &[isize::MIN], 1)?;
    gather(&mut out, one, &[0], 0, &Options::new())?;
    assert_eq!(out, [2.0]);

    let none = View::strided(&[], &[0], &[isize::MAX], MAX)?;
    let error = gather(&mut out, none, &[0], 0, &Options::new()).unwrap_err();
    assert_eq!((error.kind(), out), (ErrorKind::Index, [2.0]));
    Ok(())
}

#[test]
fn a_strided_output_keeps_its_gaps_and_can_be_used_again() -> Result {
    let (mut data, mut read, options) = ([0; 6], [0; 3], Options::new());
    let mut backwards = ViewMut::strided(&mut data, &[3], &[-2], 5)?;
    scatter(&mut backwards, &[0, 2], &[7, 9], Op::Set, 0, &options)?;
    gather(&mut read, &backwards, &[0, 1, 2], 0, &options)?;
    assert_eq!((data, read), ([0, 9, 0, 0, 0, 7], [7, 0, 9]));
    Ok(())
}

#[test]
fn an_output_that_overlaps_itself_is_refused() -> Result {
    let mut data = [0; 3];
    let x = ViewMut::strided(&mut data, &[2, 2], &[1, 1], 0)?;
    let message = refusal(scatter(x, &[0], &[1], Op::Add, 0, &Options::new()));
    assert!(message.contains("overlap itself"));
    assert_eq!(data, [0; 3]);
    Ok(())
}

#[test]
fn threads_share_a_view_and_a_plan() -> Result {
    fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(ViewMut<f32>, Index, Plan, Options, strew::Error)>();

    let plan = &Plan::new(&[1, 0, 1], 2, &Options::new())?;
    let updates = View::from(&[1, 2, 4]);
    let mut rows = [[0; 2]; 8];
    std::thread::scope(|scope| {
        for row in &mut rows {
            scope.spawn(move || scatter(row, plan, updates, Op::Add, 0, &Options::new()).unwrap());
        }
    });
    assert_eq!(rows, [[2, 5]; 8]);
    Ok(())
}
