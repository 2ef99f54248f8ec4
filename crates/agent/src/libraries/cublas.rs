//! The functions of cuBLAS and cuBLASLt that are hooked, and their sizes and types.
//!
//! A matrix is given by its rows and columns as it enters the product, so after any transposition.

use std::ffi::CStr;

use smallvec::smallvec;
use warplens_record::{Element, Family};

use super::{Decoder, Libraries, Operand, Operands, Work, run_as_operator};
use crate::interpose::{Hook, Intercepted, find_hook, hooks};

hooks! {
    static HOOKS: Decoder, enter = run_as_operator, words = 24;

    |_, call| gemm(call, None, Batch::Single) =>
        cublasSgemm_v2 cublasDgemm_v2 cublasCgemm_v2 cublasZgemm_v2 cublasHgemm cublasCgemm3m cublasZgemm3m;
    |_, call| gemm(call, Some([8, 11, 15]), Batch::Single) => cublasCgemm3mEx cublasGemmEx cublasSgemmEx cublasCgemmEx;
    |_, call| gemm(call, None, Batch::Listed(14)) =>
        cublasCgemm3mBatched cublasSgemmBatched cublasDgemmBatched cublasCgemmBatched cublasZgemmBatched cublasHgemmBatched;
    |_, call| gemm(call, None, Batch::Strided(17, [9, 12])) =>
        cublasSgemmStridedBatched cublasDgemmStridedBatched cublasCgemmStridedBatched
        cublasZgemmStridedBatched cublasHgemmStridedBatched cublasCgemm3mStridedBatched;
    |_, call| gemm(call, Some([8, 11, 15]), Batch::Listed(17)) => cublasGemmBatchedEx;
    |_, call| gemm(call, Some([8, 12, 17]), Batch::Strided(20, [10, 14])) => cublasGemmStridedBatchedEx;
    matmul => cublasLtMatmul;
    gemv => cublasSgemv_v2 cublasDgemv_v2 cublasCgemv_v2 cublasZgemv_v2;
    syrk => cublasSsyrk_v2 cublasDsyrk_v2 cublasCsyrk_v2 cublasZsyrk_v2 cublasCherk_v2 cublasZherk_v2;
    trsm => cublasStrsm_v2 cublasDtrsm_v2 cublasCtrsm_v2 cublasZtrsm_v2;
    |_, call| vectors(call, Family::Elementwise, 3) => cublasSaxpy_v2 cublasDaxpy_v2 cublasCaxpy_v2 cublasZaxpy_v2;
    |_, call| vectors(call, Family::Elementwise, 2) => cublasSscal_v2 cublasDscal_v2 cublasCscal_v2 cublasZscal_v2;
    |_, call| vectors(call, Family::Copy, 2) => cublasScopy_v2 cublasDcopy_v2 cublasCcopy_v2 cublasZcopy_v2;
    |_, call| vectors(call, Family::Reduction, 2) =>
        cublasSdot_v2 cublasDdot_v2 cublasCdotu_v2 cublasCdotc_v2 cublasZdotu_v2 cublasZdotc_v2;
    |_, call| vectors(call, Family::Reduction, 1) => cublasSnrm2_v2 cublasDnrm2_v2 cublasSasum_v2 cublasDasum_v2;
}

/// Each function also has a form whose sizes have 64 bits.
pub fn hook_for(symbol: &CStr) -> Option<&'static Hook> {
    let symbol = Some(symbol.to_bytes()).filter(|symbol| symbol.starts_with(b"cublas"))?;
    find_hook(HOOKS, symbol.strip_suffix(b"_64").unwrap_or(symbol))
}

fn size(call: &Intercepted, position: usize) -> i64 {
    let word = call.word(position);
    if call.symbol.to_bytes().ends_with(b"_64") { word as i64 } else { (word as i32).into() }
}

/// The type that the letter after `cublas` stands for.
fn own_element(call: &Intercepted) -> Element {
    match call.symbol.to_bytes()["cublas".len()] {
        b'H' => Element::Fp16,
        b'S' => Element::Fp32,
        b'D' => Element::Fp64,
        b'C' => Element::Complex64,
        b'Z' => Element::Complex128,
        _ => Element::Unknown,
    }
}

/// From a `cudaDataType`.
fn element(data_type: u32) -> Element {
    match data_type {
        0 => Element::Fp32,
        1 => Element::Fp64,
        2 => Element::Fp16,
        3 => Element::Int8,
        4 => Element::Complex64,
        5 => Element::Complex128,
        8 => Element::Uint8,
        10 => Element::Int32,
        14 => Element::Bf16,
        28 | 29 => Element::Fp8,
        _ => Element::Unknown,
    }
}

fn matrices(element: Element, batch: i64, rows: i64, columns: i64) -> Operand {
    Operand::new(element, &[batch, rows, columns][usize::from(batch == 1)..])
}

/// The position of the number of products among the arguments, and those of the factors' strides.
enum Batch {
    Single,
    Listed(usize),
    Strided(usize, [usize; 2]),
}

/// `types` are the positions of those arguments, where the function has them.
fn gemm(call: &Intercepted, types: Option<[usize; 3]>, batch: Batch) -> Option<Work> {
    let [m, n, k] = [3, 4, 5].map(|it| size(call, it));
    let (batch, [lefts, rights]) = match batch {
        Batch::Single => (1, [1; 2]),
        Batch::Listed(count) => (size(call, count), [size(call, count); 2]),
        // With a stride of 0, all products share one factor.
        Batch::Strided(count, strides) => (
            size(call, count),
            strides.map(|it| if call.word(it) == 0 { 1 } else { size(call, count) }),
        ),
    };
    let [a, b, c] =
        types.map_or([own_element(call); 3], |types| types.map(|it| element(call.word(it) as u32)));
    Some(Work::product([
        matrices(a, lefts, m, k),
        matrices(b, rights, k, n),
        matrices(c, batch, m, n),
    ]))
}

fn gemv(_: &Libraries, call: &Intercepted) -> Option<Work> {
    let (element, is_transposed) = (own_element(call), call.word(1) as u32 != 0);
    let [rows, columns] = if is_transposed { [3, 2] } else { [2, 3] }.map(|it| size(call, it));
    Some(Work::product(
        [&[rows, columns][..], &[columns], &[rows]].map(|sizes| Operand::new(element, sizes)),
    ))
}

/// It computes one triangle of a matrix times its own transpose.
fn syrk(_: &Libraries, call: &Intercepted) -> Option<Work> {
    let (element, [n, k]) = (own_element(call), [3, 4].map(|it| size(call, it)));
    let operands: Operands =
        smallvec![Operand::new(element, &[n, k]), Operand::new(element, &[n, n])];
    let triangle = operands[1].count().saturating_add(n.try_into().ok()?) / 2;
    Some(Work::multiplying(Family::Product, operands, triangle, k.try_into().ok()?))
}

/// It solves with a triangle on the left or on the right.
fn trsm(_: &Libraries, call: &Intercepted) -> Option<Work> {
    let (element, [m, n]) = (own_element(call), [5, 6].map(|it| size(call, it)));
    let side = if call.word(1) as u32 == 0 { m } else { n };
    let operands: Operands =
        smallvec![Operand::new(element, &[side, side]), Operand::new(element, &[m, n])];
    let results = operands[1].count();
    Some(Work::multiplying(Family::Product, operands, results / 2, side.try_into().ok()?))
}

/// It passes over `passes` vectors, counting one that it reads and writes twice.
fn vectors(call: &Intercepted, family: Family, passes: usize) -> Option<Work> {
    Some(Work {
        family,
        operations: None,
        operands: smallvec![Operand::new(own_element(call), &[size(call, 1)]); passes],
    })
}

fn matmul(libraries: &Libraries, call: &Intercepted) -> Option<Work> {
    // `cublasLtMatrixLayoutAttribute_t`, and then `cublasLtMatmulDescAttributes_t`.
    const TYPE: u32 = 0;
    const ROWS: u32 = 2;
    const COLUMNS: u32 = 3;
    const BATCH: u32 = 5;
    const TRANSPOSE_A: u32 = 3;
    const TRANSPOSE_B: u32 = 4;
    let of_layout = libraries.neighbour(call, c"cublasLtMatrixLayoutGetAttribute")?;
    let of_product = libraries.neighbour(call, c"cublasLtMatmulDescGetAttribute")?;
    let get = |function: usize, position: usize, attribute: u32, bytes: usize| {
        type Get = unsafe extern "C" fn(usize, u32, *mut i64, usize, *mut usize) -> u32;
        let (descriptor, mut value) = (Some(call.word(position)).filter(|&it| it != 0)?, 0);
        // SAFETY: both functions have this signature, and write no more than the eight bytes there are.
        (unsafe {
            std::mem::transmute::<usize, Get>(function)(
                descriptor, attribute, &mut value, bytes, &mut 0,
            )
        } == 0)
            .then_some(value)
    };
    let matrix = |position, transpose: Option<u32>| {
        let is_transposed = transpose.map_or(Some(0), |it| get(of_product, 1, it, 4))? != 0;
        let [rows, columns] = if is_transposed { [COLUMNS, ROWS] } else { [ROWS, COLUMNS] }
            .map(|it| get(of_layout, position, it, 8));
        let [data_type, batch] = [TYPE, BATCH].map(|it| get(of_layout, position, it, 4));
        Some(matrices(element(data_type? as u32), batch?, rows?, columns?))
    };
    Some(Work::product([
        matrix(4, Some(TRANSPOSE_A))?,
        matrix(6, Some(TRANSPOSE_B))?,
        matrix(11, None)?,
    ]))
}
