//! Has a C compiler check each struct, constant and function of the crate against `strew.h`.

use std::any::type_name;
use std::io::Write;
use std::mem::{align_of, size_of, MaybeUninit};
use std::process::{Command, Stdio};
use std::ptr::addr_of;

use super::*;
use crate::{Accumulator, Bounds, ErrorKind, Nan, Negative, Op};

const SOURCE: &str = include_str!("../ffi.rs");

/// `NewAxis` gives `new_axis`.
fn snake_case(name: &str) -> String {
    let mut result = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !result.is_empty() {
            result.push('_');
        }
        result.push(letter.to_ascii_lowercase());
    }
    result
}

/// The C type for a Rust type, as `ffi.rs` or `type_name` spells it.
fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    if rust.contains("fn(") {
        return "strew_parallel_for".into();
    }
    if let Some(inner) = rust.strip_prefix("core::option::Option<") {
        return c_type(inner);
    }
    for (prefix, suffix) in [("*mut ", "*"), ("&mut ", "*"), ("*const ", " const*")] {
        if let Some(inner) = rust.strip_prefix(prefix) {
            return c_type(inner) + suffix;
        }
    }
    if let Some(inner) = rust.strip_prefix('&') {
        return c_type(inner) + " const*";
    }
    if let Some((item, length)) = rust.split_once("; ") {
        return format!("{}[{length}", c_type(&item[1..]));
    }
    let path = rust.split(['<', '>']).next().unwrap();
    match path.rsplit("::").next().unwrap() {
        "" | "c_void" => "void".into(),
        "c_char" => "char".into(),
        "usize" => "size_t".into(),
        "DType" => "strew_dtype".into(),
        name if name.starts_with('i') => format!("int{}_t", &name[1..]),
        name if name.starts_with('u') => format!("uint{}_t", &name[1..]),
        name => format!("strew_{}", snake_case(name)),
    }
}

fn has_type(expression: &str, c_type: &str) -> String {
    format!("__builtin_types_compatible_p(__typeof__({expression}), {c_type})")
}

fn type_of_field<T>(_: *const T) -> String {
    c_type(type_name::<T>())
}

/// The pattern makes a missing field an error. `borrow` takes no room, and C lacks it.
macro_rules! layout {
    ($name:ident { $($field:ident),* } $($borrow:ident)?) => {{
        let _ = |$name { $($field: _,)* $($borrow: _)? }: $name| ();
        let c_name = c_type(stringify!($name));
        let mut facts = vec![
            format!("sizeof({c_name}) == {}", size_of::<$name>()),
            format!("_Alignof({c_name}) == {}", align_of::<$name>()),
        ];
        let value = MaybeUninit::<$name>::uninit();
        $(
            // SAFETY: the field lies inside `value`, and is not read.
            let field = unsafe { addr_of!((*value.as_ptr()).$field) };
            let name = stringify!($field).trim_start_matches("r#");
            let offset = field as usize - value.as_ptr() as usize;
            facts.push(format!("offsetof({c_name}, {name}) == {offset}"));
            facts.push(has_type(&format!("(({c_name}*)0)->{name}"), &type_of_field(field)));
        )*
        facts
    }};
}

/// The match makes a missing variant an error.
macro_rules! numbers {
    ($prefix:literal, $name:ident { $($variant:ident),* }) => {{
        let _ = |value| match value { $($name::$variant => ()),* };
        vec![$(format!(
            "STREW_{}_{} == {}",
            $prefix,
            snake_case(stringify!($variant)).to_uppercase(),
            $name::$variant as i32
        )),*]
    }};
}

/// Compiles each fact as a static assertion, and returns the compiler's complaints.
fn complaints(facts: &[String]) -> String {
    let mut compiler = Command::new("cc")
        .args(["-std=c11", "-fsyntax-only", "-xc", "-", "-I"])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../include"))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let input = compiler.stdin.as_mut().unwrap();
    writeln!(input, "#include <strew/strew.h>").unwrap();
    for fact in facts {
        writeln!(input, "_Static_assert({fact}, \"{fact}\");").unwrap();
    }
    let output = compiler.wait_with_output().unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

fn assert_header_agrees(facts: &[String]) {
    let complaints = complaints(facts);
    assert!(!facts.is_empty() && complaints.is_empty(), "{complaints}");
}

#[test]
#[rustfmt::skip]
fn the_structs_have_the_headers_layouts() {
    let structs = [
        layout!(Device { r#type, id }),
        layout!(DType { code, bits, lanes }),
        layout!(Tensor { data, device, ndim, dtype, shape, strides, byte_offset } borrow),
        layout!(Shape { ndim, extents }),
        layout!(Options {
            struct_size, negative, bounds, accumulator, nan, exclude_self, backend, fill_value,
            threads, parallel_for, pool, scratch_limit, stream, index_status, include_zeros,
            segment_axis, ddof
        } borrow),
        layout!(List { items, size } borrow),
        layout!(ScatterDims {
            struct_size, update_window_dims, inserted_window_dims, scatter_dims_to_operand_dims,
            index_vector_dim, input_batching_dims, scatter_indices_batching_dims
        }),
        layout!(GatherDims {
            struct_size, offset_dims, collapsed_slice_dims, start_index_map, index_vector_dim,
            operand_batching_dims, start_indices_batching_dims
        }),
        layout!(KeyPart { kind, index, start, stop, step }),
    ];
    // `Plan` is opaque.
    assert_eq!(structs.len() + 1, SOURCE.matches("pub struct ").count());
    assert_header_agrees(&structs.concat());
}

#[test]
#[rustfmt::skip]
fn the_enums_have_the_headers_numbers() {
    assert_header_agrees(&[
        numbers!("ERROR", ErrorKind { Index, Type, Value, Memory, Internal }),
        numbers!("NEGATIVE", Negative { FromEnd, Drop, OutOfRange }),
        numbers!("BOUNDS", Bounds { Error, Drop, Clamp, Crop, Periodic }),
        numbers!("NAN", Nan { Propagate, Skip }),
        numbers!("ACCUMULATOR", Accumulator { Auto, Element, Float32, Float64, Complex128, Exact }),
        numbers!("OP", Op {
            Set, Add, Sub, Mul, Div, Min, Max, Mean, And, Or, Xor,
            First, Count, Var, Std, Logsumexp, Argmin, Argmax
        }),
    ].concat());
}

#[test]
fn the_constants_have_the_headers_values() {
    let facts = SOURCE.split("pub const ").skip(1).map(|item| {
        let words: Vec<_> = item.splitn(3, [':', '=']).collect();
        let value = words[2].split(';').next().unwrap();
        let value = value.replace("i64::MIN", "INT64_MIN");
        format!("STREW_{} == {value}", words[0])
    });
    assert_header_agrees(&facts.collect::<Vec<_>>());
}

#[test]
fn the_functions_have_the_headers_signatures() {
    let facts = SOURCE.split("pub fn ").skip(1).map(|item| {
        let (name, rest) = item.split(';').next().unwrap().split_once('(').unwrap();
        let (parameters, result) = rest.split_once(')').unwrap();
        let types = parameters.split(',').map(|parameter| {
            let (_, rust) = parameter.split_once(':').unwrap_or_default();
            c_type(rust)
        });
        let types = types.collect::<Vec<_>>().join(", ");
        let result = c_type(&result.replace("->", ""));
        has_type(name, &format!("{result}({types})"))
    });
    assert_header_agrees(&facts.collect::<Vec<_>>());
}

#[test]
fn a_difference_is_found() {
    let wrong = has_type("strew_destroy_plan", "void(strew_plan const*)");
    assert!(complaints(&[wrong]).contains("strew_destroy_plan"));
}
