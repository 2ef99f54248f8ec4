//! A framework's operators and a library's calls, with the sizes and types that they were given.

use serde::{Deserialize, Serialize};

use super::NameId;

/// Defined by an [`Operator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OperatorId(pub u32);

/// What all calls of one operator with like arguments have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operator {
    pub id: OperatorId,
    /// Such as `aten::addmm` or `cublasGemmEx`.
    pub name: NameId,
    /// In the order of the operator's own parameters.
    pub arguments: Vec<Argument>,
    /// Absent for a framework's operator.
    pub library: Option<LibraryWork>,
}

/// What a call of cuBLAS or cuDNN computes. Its arguments are the tensors that it reads and writes,
/// with the result last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LibraryWork {
    pub family: Family,
    /// Additions and multiplications of real numbers; absent if they are not known.
    pub operations: Option<u64>,
}

/// Operators of one family have their operations and bytes counted in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Family {
    Other,
    Product,
    Convolution,
    Attention,
    Elementwise,
    Reduction,
    Normalisation,
    Copy,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Argument {
    /// It is absent, or its value is not recorded.
    Other,
    Tensor(Tensor),
    Integer(i64),
    Flag(bool),
    Integers(Vec<i64>),
    Tensors(Vec<Tensor>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tensor {
    pub element: Element,
    pub sizes: Vec<i64>,
    /// In elements. Empty if they are not known.
    pub strides: Vec<i64>,
    pub is_on_device: bool,
    /// An earlier argument is this very tensor.
    pub is_repeat: bool,
}

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    Unknown,
    Bool,
    Uint8,
    Int8,
    Int16,
    Int32,
    Int64,
    Fp8,
    Fp16,
    Bf16,
    Fp32,
    Fp64,
    Complex64,
    Complex128,
}

impl Element {
    /// In the order of their numbers.
    pub const ALL: [Self; 14] = {
        use Element::*;
        [
            Unknown, Bool, Uint8, Int8, Int16, Int32, Int64, Fp8, Fp16, Bf16, Fp32, Fp64,
            Complex64, Complex128,
        ]
    };

    pub fn bytes(self) -> Option<u64> {
        match self {
            Self::Unknown => None,
            Self::Bool | Self::Uint8 | Self::Int8 | Self::Fp8 => Some(1),
            Self::Int16 | Self::Fp16 | Self::Bf16 => Some(2),
            Self::Int32 | Self::Fp32 => Some(4),
            Self::Int64 | Self::Fp64 | Self::Complex64 => Some(8),
            Self::Complex128 => Some(16),
        }
    }

    /// The real operations in one multiplication and one addition.
    pub fn operations_per_multiply_add(self) -> u64 {
        if matches!(self, Self::Complex64 | Self::Complex128) { 8 } else { 2 }
    }
}
