//! The line of an instruction, from a copy of its code object's table.
//!
//! CPython has a function for this, but it would read a code object that another thread may free.

use super::layout::LineFormat;

/// `offset` is in bytes. An instruction that has no line gets that of the one before it.
pub fn line_at(format: LineFormat, table: &[u8], first_line: i32, offset: i64) -> u32 {
    let (mut bytes, mut line, mut reached) = (table.iter().copied(), first_line, 0);
    // Each entry covers some bytes of code, and changes the line before or after them.
    while let Some((length, change)) = next_entry(format, &mut bytes) {
        reached += length;
        if format != LineFormat::Python39 || reached <= offset {
            line = line.wrapping_add(change);
        }
        if reached > offset {
            break;
        }
    }
    line.max(0) as u32
}

fn next_entry(format: LineFormat, bytes: &mut impl Iterator<Item = u8>) -> Option<(i64, i32)> {
    if format != LineFormat::Locations {
        let (length, change) = (bytes.next()?, bytes.next()? as i8);
        let has_no_line = format == LineFormat::Python310 && change == i8::MIN;
        return Some((length.into(), if has_no_line { 0 } else { change.into() }));
    }
    // Only an entry's first byte has its top bit set, so the columns need no decoding.
    let first = bytes.find(|byte| byte & 0x80 != 0)?;
    let change = match first >> 3 & 15 {
        code @ 10..=12 => i32::from(code) - 10,
        13 | 14 => signed_number(bytes)?,
        _ => 0,
    };
    Some((2 * i64::from((first & 7) + 1), change))
}

/// Six bits to a byte, lowest first, with the sign in the lowest bit.
fn signed_number(bytes: &mut impl Iterator<Item = u8>) -> Option<i32> {
    let mut number = 0u32;
    for shift in (0..32).step_by(6) {
        let byte = bytes.next()?;
        number |= u32::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    Some((number >> 1) as i32 * if number & 1 == 1 { -1 } else { 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_the_line_of_each_stretch() {
        // Four bytes on line 11, two on line 111, and the rest on line 109.
        let tables: [(_, &[u8]); 3] = [
            (LineFormat::Python39, &[0, 1, 4, 100, 2, 0xfe]),
            (LineFormat::Python310, &[4, 1, 2, 100, 2, 0xfe, 2, 0x80]),
            (LineFormat::Locations, &[0xd9, 4, 9, 0xf0, 0x48, 3, 0, 5, 9, 0xe8, 5, 0xf8]),
        ];
        for (format, table) in tables {
            assert_eq!(
                [0, 2, 4, 6, 8].map(|at| line_at(format, table, 10, at)),
                [11, 11, 111, 109, 109],
                "{format:?}"
            );
        }
    }

    #[test]
    fn no_table_makes_it_fail() {
        let mut state = 1;
        for length in 0..2000 {
            let byte = |_| (state = crate::stacks::mix(state, 1), state as u8).1;
            let table: Vec<_> = (0..length % 40).map(byte).collect();
            for format in [LineFormat::Python39, LineFormat::Python310, LineFormat::Locations] {
                assert!(line_at(format, &table, i32::MAX, length - 2) <= i32::MAX as u32);
            }
        }
    }
}
