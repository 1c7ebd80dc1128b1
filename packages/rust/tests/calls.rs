//! Each function, option and element type reaches the library as it was meant.

use strew::*;

const SIX: [i32; 6] = [0, 1, 2, 3, 4, 5];
const OPS: [Op; 18] = {
    use Op::*;
    [
        Set, Add, Sub, Mul, Div, Min, Max, Mean, And, Or, Xor, First, Count, Var, Std, Logsumexp,
        Argmin, Argmax,
    ]
};

/// Returns `[[0, 1, 2], [3, 4, 5]]` after a scatter.
fn written(scatter: impl FnOnce(ViewMut<i32>, &Options) -> Result) -> [i32; 6] {
    let mut x = SIX;
    scatter(
        ViewMut::row_major(&mut x, &[2, 3]).unwrap(),
        &Options::new(),
    )
    .unwrap();
    x
}

/// Returns what a gather reads from the same matrix, with -1 for what is out of range.
fn read(
    shape: &[usize],
    gather: impl FnOnce(ViewMut<i32>, View<i32>, &Options) -> Result,
) -> Vec<i32> {
    let mut out = vec![99; shape.iter().product()];
    let options = Options::new().bounds(Bounds::Drop).fill_value(-1);
    let x = View::row_major(&SIX, &[2, 3]).unwrap();
    gather(ViewMut::row_major(&mut out, shape).unwrap(), x, &options).unwrap();
    out
}

#[test]
fn each_scatter_writes_its_own_form() -> Result {
    let pairs = View::row_major(&[1, 1, 0, 2], &[2, 2])?;
    let column = View::row_major(&[2, 0], &[2, 1])?;
    let square = View::row_major(&[10, 20, 30, 40], &[2, 2])?;
    let dims = ScatterDims {
        update_window_dims: &[1],
        inserted_window_dims: &[0],
        scatter_dims_to_operand_dims: &[0, 1],
        index_vector_dim: 1,
        ..Default::default()
    };
    let key = [KeyPart::Ellipsis, KeyPart::Slice(None, None, Some(-2))];

    let x = written(|x, o| scatter_nd(x, pairs, &[10, 20], Op::Mul, o));
    assert_eq!(x, [0, 1, 40, 3, 40, 5]);
    let x = written(|x, o| scatter_elements(x, column, &[10], Op::Sub, 1, o));
    assert_eq!(x, [0, 1, -8, -7, 4, 5]);
    let x =
        written(|x, o| scatter_windows(x, pairs, square, Op::Set, &dims, &o.bounds(Bounds::Crop)));
    assert_eq!(x, [0, 1, 30, 3, 10, 20]);
    let x = written(|x, _| tenferro::scatter(x, pairs, square, &dims));
    assert_eq!(x, [0, 31, 42, 3, 14, 25]);
    let x = written(|x, o| scatter_at(x, &key, square, Op::Add, o));
    assert_eq!(x, [20, 1, 12, 43, 4, 35]);
    let x = written(|x, o| update_cache(x, &[1, 0], square, 1, o));
    assert_eq!(x, [0, 10, 20, 30, 40, 5]);
    let x = written(|x, _| set_at(x, &[-1, 2], &[7, 8, 9]));
    assert_eq!(x, [0, 1, 2, 7, 8, 9]);
    Ok(())
}

#[test]
fn each_gather_reads_its_own_form() -> Result {
    let pairs = View::row_major(&[1, 1, 0, 3], &[2, 2])?;
    let dims = GatherDims {
        offset_dims: &[1],
        collapsed_slice_dims: &[0],
        start_index_map: &[0, 1],
        index_vector_dim: 1,
        ..Default::default()
    };
    let key = [
        KeyPart::Slice(Some(1), None, None),
        KeyPart::NewAxis,
        KeyPart::Index(Index::from(&[2, 3])),
    ];

    let got = read(&[2, 2], |out, x, o| gather(out, x, &[-1, 3], 1, o));
    assert_eq!(got, [2, -1, 5, -1]);
    let got = read(&[2], |out, x, o| gather_nd(out, x, pairs, o));
    assert_eq!(got, [4, -1]);
    let got = read(&[2, 2], |out, x, o| gather_elements(out, x, pairs, 1, o));
    assert_eq!(got, [1, 1, 3, -1]);
    let got = read(&[2, 2], |out, x, o| {
        gather_windows(out, x, pairs, &dims, &[1, 2], o)
    });
    assert_eq!(got, [4, 5, -1, -1]);
    let got = read(&[2, 2], |out, x, _| {
        tenferro::gather(out, x, pairs, &dims, &[1, 2])
    });
    assert_eq!(got, [4, 5, 1, 2]);
    let got = read(&[1, 1, 2], |out, x, o| gather_at(out, x, &key, o));
    assert_eq!(got, [5, -1]);
    let got = read(&[2, 2], |out, x, o| read_cache(out, x, &[1, 2], 2, 1, o));
    assert_eq!(got, [1, 2, -1, -1]);
    Ok(())
}

#[test]
fn windows_take_batching_dims() -> Result {
    let starts = View::row_major(&[2, 0], &[2, 1])?;
    let writes = ScatterDims {
        inserted_window_dims: &[1],
        scatter_dims_to_operand_dims: &[1],
        index_vector_dim: 1,
        input_batching_dims: &[0],
        scatter_indices_batching_dims: &[0],
        ..Default::default()
    };
    let reads = GatherDims {
        collapsed_slice_dims: &[1],
        start_index_map: &[1],
        index_vector_dim: 1,
        operand_batching_dims: &[0],
        start_indices_batching_dims: &[0],
        ..Default::default()
    };
    let x = written(|x, o| scatter_windows(x, starts, &[8, 9], Op::Set, &writes, o));
    assert_eq!(x, [0, 1, 8, 9, 4, 5]);
    let got = read(&[2], |out, x, o| {
        gather_windows(out, x, starts, &reads, &[1, 1], o)
    });
    assert_eq!(got, [2, 3]);
    Ok(())
}

#[test]
fn the_lowest_number_in_a_slice_is_not_none() {
    let key = [KeyPart::Slice(None, None, Some(i64::MIN))];
    assert_eq!(
        read(&[1, 3], |out, x, o| gather_at(out, x, &key, o)),
        [3, 4, 5]
    );
}

#[test]
fn segments_reduce_into_any_fitting_type() -> Result {
    let (data, ids, options) = ([200_u8, 7, 100], [0_usize, 2, 0], Options::new());
    assert_eq!(segment_shape(&data, &ids, None, &options)?, [3]);
    assert_eq!(segment_shape(&data, &ids, Some(5), &options)?, [5]);

    let (mut integers, mut floats) = ([9_i64; 3], [9.0; 3]);
    segment_reduce(&mut integers, &data, &ids, Op::Add, &options)?;
    assert_eq!(integers, [300, 0, 7]);
    segment_reduce(&mut integers, &data, &ids, Op::Argmin, &options)?;
    assert_eq!(integers, [2, -1, 1]);
    segment_reduce(
        &mut integers,
        &data,
        &ids,
        Op::Argmax,
        &options.fill_value(-500_i64),
    )?;
    assert_eq!(integers, [0, -500, 1]);
    segment_reduce(&mut floats, &data, &ids, Op::Mean, &options.fill_value(0.5))?;
    assert_eq!(floats, [150.0, 0.5, 7.0]);
    segment_reduce(&mut floats, &data, &ids, Op::Var, &options.ddof(1))?;
    assert_eq!(floats[0], 5000.0);

    let plan = Plan::from_offsets(&[0, 2, 2, 3], &options)?;
    segment_reduce(&mut integers, &data, &plan, Op::Count, &options)?;
    assert_eq!(integers, [2, 0, 1]);
    let sums = read(&[2, 3], |out, x, _| {
        segment_reduce(out, x, &plan, Op::Add, &options.segment_axis(1))
    });
    assert_eq!(sums, [1, 0, 2, 7, 0, 5]);
    Ok(())
}

#[test]
fn a_softmax_stays_within_its_segment() -> Result {
    let (data, ids, mut out) = ([3.0, 8.0, 3.0], [0, 1, 0], [9.0; 3]);
    segment_softmax(&mut out, &data, &ids, None, &Options::new())?;
    assert_eq!(out, [0.5, 1.0, 0.5]);
    let options = Options::new().bounds(Bounds::Drop);
    segment_log_softmax(&mut out, &data, &ids, Some(1), &options)?;
    let half = -std::f64::consts::LN_2;
    assert_eq!(out, [half, f64::NEG_INFINITY, half]);
    Ok(())
}

#[test]
fn each_option_has_its_effect() {
    let sum = |ids: &[i32], updates: &[f32], options: Options| {
        let mut x = [1.0, 1.0];
        scatter(&mut x, ids, updates, Op::Add, 0, &options).unwrap();
        x
    };
    let (plain, large) = (Options::new(), 2_f32.powi(24));
    assert_eq!(sum(&[-1], &[2.0], plain), [1.0, 3.0]);
    assert_eq!(
        sum(&[-1], &[2.0], plain.negative(Negative::Drop)),
        [1.0, 1.0]
    );
    assert_eq!(
        sum(&[2], &[2.0], plain.bounds(Bounds::Periodic)),
        [3.0, 1.0]
    );
    assert_eq!(sum(&[0], &[2.0], plain.include_self(false)), [2.0, 1.0]);
    assert_eq!(sum(&[0], &[f32::NAN], plain.nan(Nan::Skip)), [1.0, 1.0]);
    assert_eq!(sum(&[0, 0], &[large, -large], plain), [0.0, 1.0]);
    let exact = plain.accumulator(Accumulator::Exact);
    assert_eq!(sum(&[0, 0], &[large, -large], exact), [1.0, 1.0]);
}

#[test]
fn any_number_of_threads_gives_the_bits_of_the_loop() -> Result {
    let (rows, width) = (500, 64);
    let ids: Vec<usize> = (0..8000).map(|i| i * i % 499).collect();
    let updates: Vec<f32> = (0..ids.len() * width)
        .map(|i| 1e4 / (1 + i % 977) as f32)
        .collect();
    let mut expected = vec![0.1; rows * width];
    for (i, update) in updates.iter().enumerate() {
        expected[ids[i / width] * width + i % width] += update;
    }
    let updates = View::row_major(&updates, &[ids.len(), width])?;
    for (threads, scratch) in [(1, 0), (3, 0), (7, 1 << 16), (usize::MAX, usize::MAX)] {
        let mut x = vec![0.1; rows * width];
        let options = Options::new().threads(threads).scratch_limit(scratch);
        let target = ViewMut::row_major(&mut x, &[rows, width])?;
        scatter(target, &ids, updates, Op::Add, 0, &options)?;
        assert!(x == expected, "{threads} threads");
    }
    Ok(())
}

#[test]
fn each_type_has_its_own_arithmetic() {
    fn fold<T: Element>(x: T, update: T, op: Op) -> T {
        let mut x = [x];
        scatter(&mut x, &[0], &[update], op, 0, &Options::new()).unwrap();
        x[0]
    }
    macro_rules! check_order {
        ($($name:ty),*) => {$(
            assert_eq!(fold(<$name>::MIN, <$name>::MAX, Op::Max), <$name>::MAX);
            assert_eq!(fold(<$name>::MAX, 1 as $name, Op::Min), 1 as $name);
        )*};
    }
    check_order!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
    // 1 + 1
    assert_eq!(fold(F16(0x3c00), F16(0x3c00), Op::Add).0, 0x4000);
    assert_eq!(fold(Bf16(0x3f80), Bf16(0x3f80), Op::Add).0, 0x4000);
    let i = Complex { re: 0_f32, im: 1.0 };
    assert_eq!(fold(i, i, Op::Mul), Complex { re: -1.0, im: 0.0 });
    let i = Complex { re: 0_f64, im: 1.0 };
    assert_eq!(fold(i, i, Op::Mul), Complex { re: -1.0, im: 0.0 });
}

#[test]
fn no_op_leaves_an_invalid_bool() -> Result {
    let mut accepted = 0;
    for (op, width) in OPS.into_iter().flat_map(|op| [(op, 1), (op, 70)]) {
        let (ids, options) = ([0, 0, 0, 1, 1, 2], Options::new());
        let (flags, bytes) = (vec![true; 6 * width], vec![200_u8; 6 * width]);
        let flags = View::row_major(&flags, &[6, width])?;
        let bytes = View::row_major(&bytes, &[6, width])?;
        for way in 0..4 {
            let mut data = vec![way % 2 == 0; 4 * width];
            let out = ViewMut::row_major(&mut data, &[4, width])?;
            let result = match way {
                0 => scatter(out, &ids, flags, op, 0, &options),
                1 => scatter(out, &ids, flags, op, 0, &options.include_self(false)),
                2 => segment_reduce(out, flags, &ids, op, &options),
                _ => segment_reduce(out, bytes, &ids, op, &options),
            };
            accepted += usize::from(result.is_ok());
            // SAFETY: a bool is one byte.
            let raw = unsafe { std::slice::from_raw_parts(data.as_ptr().cast::<u8>(), data.len()) };
            assert!(raw.iter().all(|&byte| byte <= 1), "{op:?}, way {way}");
        }
    }
    // Eight ops, and `First` for segments; no number is converted to bool.
    assert_eq!(accepted, 2 * (8 + 8 + 9));
    Ok(())
}

#[test]
fn a_refused_call_names_its_cause_and_writes_nothing() {
    let (mut x, options) = ([1, 2], Options::new());
    let refusals = [
        (
            scatter(&mut x, &[0, 2], &[5], Op::Add, 0, &options),
            ErrorKind::Index,
            "index[1] is 2",
        ),
        (
            scatter(&mut x, &[0], &[5], Op::Div, 0, &options),
            ErrorKind::Type,
            "div",
        ),
        (
            scatter(&mut x, &[0], &[5], Op::Add, 1, &options),
            ErrorKind::Value,
            "axis",
        ),
        (
            gather(&mut x, &[5], &[0, 0, 0], 0, &options),
            ErrorKind::Value,
            "shape",
        ),
        (
            gather(&mut x, &[5], &[0, 0], 0, &options.fill_value(0_u8)),
            ErrorKind::Type,
            "fill_value is u8, but the output holds i32",
        ),
        (
            read_cache(&mut x, &[5], &[0], usize::MAX, 0, &options),
            ErrorKind::Value,
            "length",
        ),
        (
            Plan::new(&[3], 2, &options).map(drop),
            ErrorKind::Index,
            "is 3",
        ),
    ];
    for (result, kind, cause) in refusals {
        let error = result.unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(cause),
            "{error:?}"
        );
    }
    assert_eq!(x, [1, 2]);
}
