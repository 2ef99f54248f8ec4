//! Where postcard puts a record. Its own slice calls `memcpy` for every number, which is most of
//! the cost of a small record.

use postcard::Error::SerializeBufferFull;
use postcard::ser_flavors::Flavor;

pub struct Space<'a> {
    bytes: &'a mut [u8],
    used: usize,
}

impl<'a> Space<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, used: 0 }
    }
}

impl Flavor for Space<'_> {
    /// How many bytes were written.
    type Output = usize;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        *self.bytes.get_mut(self.used).ok_or(SerializeBufferFull)? = byte;
        self.used += 1;
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [byte] => self.try_push(byte),
            _ => bytes.iter().try_for_each(|&byte| self.try_push(byte)),
        }
    }

    fn finalize(self) -> postcard::Result<usize> {
        Ok(self.used)
    }
}
