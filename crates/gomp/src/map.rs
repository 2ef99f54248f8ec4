//! One slot of a directive's arguments: a range of host memory, and what to do with it.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Map {
    pub host: usize,
    pub bytes: usize,
    pub kind: MapKind,
}

impl Map {
    pub fn is_data(&self) -> bool {
        self.kind.is_data() && self.host != 0 && self.bytes > 0
    }

    pub fn end(&self) -> usize {
        self.host.saturating_add(self.bytes)
    }
}

/// GCC's number for a clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MapKind(pub u8);

const FORCE: u8 = 0x80;

impl MapKind {
    pub const CREATE: Self = Self(0);
    pub const TO: Self = Self(1);
    pub const FROM: Self = Self(2);
    pub const PRESENT: Self = Self(6);
    pub const RELEASE: Self = Self(23);
    pub const FORCED_TO: Self = Self(FORCE | 1);
    /// `update self`, or `copyout` with `finalize`.
    pub const FORCED_FROM: Self = Self(FORCE | 2);
    /// `delete` with `finalize`.
    pub const DELETE: Self = Self(7);

    /// `create`, `copyin`, `copyout`, `copy` or `update`, whose low bits are the directions.
    pub fn allocates(self) -> bool {
        matches!(self.0, 0..=3 | 17..=19 | 0x80..=0x83)
    }

    /// Whether the slot is a variable's own bytes.
    pub fn is_data(self) -> bool {
        self.allocates() || [Self::PRESENT, Self::RELEASE, Self::DELETE].contains(&self)
    }

    /// A pointer to the data of the slot before, or Fortran's descriptor of it.
    pub fn describes_previous(self) -> bool {
        matches!(self.0, 4 | 5 | 29)
    }

    pub fn uploads(self) -> bool {
        self.allocates() && self.0 & 1 != 0
    }

    pub fn downloads(self) -> bool {
        self.allocates() && self.0 & 2 != 0
    }

    /// On `exit data` this means `finalize`; on `update`, that there is no `if_present`.
    pub fn is_forced(self) -> bool {
        self.0 & FORCE != 0 || self == Self::DELETE
    }

    pub(crate) fn is_of_host_data(self) -> bool {
        matches!(self.0, 14 | 16)
    }

    /// Tells `exit data` from `enter data` where one function serves both.
    pub(crate) fn leaves(self) -> bool {
        self.downloads() && !self.uploads() || matches!(self.0, 7 | 23 | 0x51 | 0xd1)
    }
}
