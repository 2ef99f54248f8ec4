//! A module and what stands at its top level.

use super::{Function, Linkage, Name, Space, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// The ISA's major and minor version.
    pub version: (u32, u32),
    pub target: Target,
    pub address_size: Option<u32>,
    pub items: Vec<Item>,
}

impl Module {
    /// Definitions and declarations alike.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(function),
            _ => None,
        })
    }

    /// The kernels that have a body.
    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions().filter(|function| function.is_kernel && function.body.is_some())
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.items.iter().filter_map(|item| match item {
            Item::Variable(variable) => Some(variable),
            _ => None,
        })
    }

    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.items.iter().filter_map(|item| match item {
            Item::File(file) => Some(file),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub architecture: Architecture,
    /// Such as `debug` and `texmode_independent`.
    pub options: Vec<Name>,
}

impl Target {
    /// Built by `nvcc -G`, and so assembled without optimisation.
    pub fn is_debug(&self) -> bool {
        self.options.iter().any(|option| option == "debug")
    }
}

/// `sm_90a` is number 90 with the suffix `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Architecture {
    pub number: u32,
    pub suffix: Option<char>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Function(Function),
    Variable(Variable),
    File(SourceFile),
    /// Debug information; `contents` is the text between the braces.
    Section {
        name: Name,
        contents: String,
    },
    /// `.alias name, target;`
    Alias {
        name: Name,
        target: Name,
    },
    /// Any other directive, as written.
    Verbatim(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SourceFile {
    pub index: u32,
    /// What stands between the quotes, escapes included.
    pub quoted: String,
    /// Modification time and size.
    pub stamp: Vec<i64>,
}

impl SourceFile {
    /// The path with its escapes undone: compilers write other bytes than ASCII in octal.
    pub fn path(&self) -> String {
        let mut bytes = Vec::new();
        let mut rest = self.quoted.as_bytes();
        while let [first, tail @ ..] = rest {
            let (byte, tail) = match (first, tail) {
                (b'\\', [a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..]) => {
                    ((a & 7) << 6 | (b & 7) << 3 | c & 7, tail)
                }
                (b'\\', [escaped @ (b'\\' | b'"'), tail @ ..]) => (*escaped, tail),
                _ => (*first, tail),
            };
            bytes.push(byte);
            rest = tail;
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// Anything declared in memory: a module's or function's variable, or a parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub linkage: Option<Linkage>,
    pub space: Space,
    /// All between the space and the name, as written; the next three fields are read from it.
    pub qualifiers: Name,
    /// Absent for textures, samplers and surfaces.
    pub element: Option<Type>,
    pub vector_length: u32,
    pub alignment: Option<u32>,
    pub name: Name,
    /// An unsized dimension is `None`.
    pub dimensions: Vec<Option<u64>>,
    /// As written after the `=`.
    pub initializer: Option<String>,
}

impl Variable {
    /// Absent if the type is opaque or a dimension unsized.
    pub fn bytes(&self) -> Option<u64> {
        let element = u64::from(self.element?.bytes() * self.vector_length);
        self.dimensions.iter().try_fold(element, |bytes, &length| bytes.checked_mul(length?))
    }

    pub fn effective_alignment(&self) -> u32 {
        self.alignment.unwrap_or(self.element.map_or(8, Type::bytes) * self.vector_length)
    }

    /// The variables and functions whose addresses the initial value holds.
    pub fn initializer_symbols(&self) -> impl Iterator<Item = &str> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.');
        let words = self.initializer.as_deref().unwrap_or("").split(move |c| !is_word(c));
        words.filter(|word| {
            word.starts_with(|c: char| !c.is_ascii_digit() && c != '.') && *word != "generic"
        })
    }
}
