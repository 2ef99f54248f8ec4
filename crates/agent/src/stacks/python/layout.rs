//! Where each version of CPython keeps what a stack is read from, as offsets in bytes.

/// How a code object's table of lines is encoded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineFormat {
    Python39,
    Python310,
    Locations,
}

#[derive(Clone, Copy)]
pub struct Layout {
    // Of a thread's state.
    pub thread_id: usize,
    /// The pointers that lead to its innermost frame, one after the other.
    pub to_frame: &'static [usize],
    // Of a frame.
    pub previous: usize,
    pub code: usize,
    /// An index before 3.11, and later a pointer into the bytecode.
    pub instruction: usize,
    /// Absent where every frame is one of Python code.
    pub owner: Option<usize>,
    pub locals: usize,
    // Of a code object.
    pub bytecode: usize,
    pub first_line: usize,
    /// A number that no earlier code object had, or 0. Absent where there is none.
    pub version: Option<usize>,
    pub file: usize,
    pub name: usize,
    pub qualified_name: usize,
    pub lines: usize,
    pub line_format: LineFormat,
    /// Where the characters of a string start: of one in ASCII, and of any other.
    pub characters: [usize; 2],
}

// These are the same in all versions.
pub const NEXT_THREAD: usize = 8;
pub const TYPE: usize = 8;
pub const LENGTH: usize = 16;
pub const TYPE_NAME: usize = 24;
pub const STRING_STATE: usize = 32;
pub const BYTES: usize = 32;

const PYTHON_39: Layout = Layout {
    thread_id: 176,
    to_frame: &[24],
    previous: 24,
    code: 32,
    instruction: 104,
    owner: None,
    locals: 360,
    bytecode: 0,
    first_line: 40,
    version: None,
    file: 104,
    name: 112,
    qualified_name: 112,
    lines: 120,
    line_format: LineFormat::Python39,
    characters: [48, 72],
};
const PYTHON_310: Layout =
    Layout { instruction: 96, locals: 352, line_format: LineFormat::Python310, ..PYTHON_39 };
const PYTHON_311: Layout = Layout {
    thread_id: 152,
    to_frame: &[56, 8],
    previous: 48,
    instruction: 56,
    locals: 72,
    bytecode: 184,
    first_line: 72,
    file: 112,
    name: 120,
    qualified_name: 128,
    lines: 136,
    line_format: LineFormat::Locations,
    ..PYTHON_39
};
const PYTHON_312: Layout = Layout {
    thread_id: 136,
    to_frame: &[56, 0],
    previous: 8,
    code: 0,
    owner: Some(70),
    bytecode: 192,
    first_line: 68,
    version: Some(92),
    characters: [40, 56],
    ..PYTHON_311
};
const PYTHON_313: Layout = Layout { thread_id: 152, to_frame: &[72], bytecode: 200, ..PYTHON_312 };
const PYTHON_314: Layout = Layout { owner: Some(74), locals: 80, bytecode: 208, ..PYTHON_313 };
const PYTHON_315: Layout = Layout { thread_id: 176, ..PYTHON_314 };

/// `version` is the text of `sys.version`. Builds without a global lock have other layouts, and so
/// may those that come before a version's first release.
pub fn of_version(version: &str) -> Option<Layout> {
    let (minor, rest) = version.strip_prefix("3.")?.split_once('.')?;
    if version.contains("free-threading") || rest.starts_with("0a") || rest.starts_with("0b") {
        return None;
    }
    let layouts =
        [PYTHON_39, PYTHON_310, PYTHON_311, PYTHON_312, PYTHON_313, PYTHON_314, PYTHON_315];
    layouts.get(minor.parse::<usize>().ok()?.checked_sub(9)?).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_versions_have_a_layout() {
        let versions = [
            "3.9.18 (main)",
            "3.14.0rc1",
            "3.8.2",
            "3.16.0",
            "3.15.0a2",
            "3.13.1 experimental free-threading build",
        ];
        assert_eq!(
            versions.map(|it| of_version(it).is_some()),
            [true, true, false, false, false, false]
        );
    }
}
