//! The boundary with C. The pointer types here come only from a caller of the CUDA API, who vouches
//! for them, or from a Rust reference that outlives the call; that makes their methods safe.

use std::ffi::{CStr, CString, c_char};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::driver::{Error, Status};

/// An exported function: its name and address.
pub type Export = (&'static str, *const ());

/// Defines C functions that return a status, and lists them in `EXPORTS`. Each `+ "suffix"` exports
/// the function under one more name. `$finish` runs the body and turns its result into a code.
macro_rules! export {
    ($finish:path; $(
        $(#[$doc:meta])* fn $name:ident $(+ $suffix:literal)* ($($parameters:tt)*) $body:block
    )*) => {
        $crate::foreign::export!(@ $finish; $($name [$($suffix)*] ($($parameters)*) $body)*);
    };
    (@ $finish:path; $($name:ident [$($suffix:literal)*] $parameters:tt $body:block)*) => {
        $(
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn $name $parameters -> i32 {
                $finish(stringify!($name), &mut || $body)
            }
        )*

        #[allow(dead_code, reason = "only the driver's functions are looked up by name")]
        pub(super) const EXPORTS: &[$crate::foreign::Export] = &[$(
            (stringify!($name), $name as *const ()),
            $({
                #[unsafe(export_name = concat!(stringify!($name), $suffix))]
                unsafe extern "C" fn variant $parameters -> i32 {
                    $finish(concat!(stringify!($name), $suffix), &mut || $body)
                }
                (concat!(stringify!($name), $suffix), variant as *const ())
            },)*
        )*];
    };
}
pub(crate) use export;

/// Keeps a panic from crossing into C, and names a call that is not supported.
pub fn guard(name: &str, body: &mut dyn FnMut() -> Status) -> i32 {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => 0,
        Ok(Err(Error::UNIMPLEMENTED)) => {
            complain(format_args!(
                "the emulator does not support this use of `{name}`; it needs a GPU"
            ));
            Error::NOT_SUPPORTED.0
        }
        Ok(Err(error)) => error.0,
        Err(_) => {
            complain(format_args!("`{name}` failed inside the emulator; please report this bug"));
            Error::UNKNOWN.0
        }
    }
}

/// Many programs never look at an error code, so what went wrong is also said on stderr.
pub fn complain(message: impl std::fmt::Display) {
    _ = std::io::stderr().write_all(format!("warplens: {message}\n").as_bytes());
}

/// Where a call puts a result.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

// SAFETY: one is kept only where the API has the caller keep its memory, for use from any thread.
unsafe impl<T> Send for Out<T> {}

impl<T: Copy> Out<T> {
    pub fn to(place: &mut T) -> Self {
        Self(place)
    }

    pub fn set(self, value: T) -> Status {
        self.set_all(&[value])
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For a result that the caller may decline with a null pointer.
    pub fn offer(self, value: T) {
        _ = self.set(value);
    }

    pub fn set_all(self, values: &[T]) -> Status {
        Error::INVALID_VALUE.unless(!self.0.is_null())?;
        // SAFETY: the caller has room there for what the API says that this call writes.
        unsafe { self.0.cast::<u8>().copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }
}

impl Out<u8> {
    /// Cut short to fit, with its NUL.
    pub fn set_text(self, text: &str, capacity: usize) -> Status {
        let room = capacity.checked_sub(1).ok_or(Error::INVALID_VALUE)?;
        self.set_all(&[&text.as_bytes()[..text.len().min(room)], &[0]].concat())
    }
}

/// What a call reads: one value, an array or a string.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

// SAFETY: it is only read, and one that is kept points into the program's own image.
unsafe impl<T> Send for In<T> {}

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn of(values: &[T]) -> Self {
        Self(values.as_ptr())
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Result<T, Error> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Result<T, Error> {
        Error::INVALID_VALUE.unless(!self.is_null())?;
        // SAFETY: the caller passed as many values as the API says that this call reads.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    /// For an argument that the API says is both read and written.
    pub fn writable(self) -> Out<T> {
        Out(self.0.cast_mut())
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

impl In<u8> {
    pub fn bytes(&self, length: usize) -> Result<&[u8], Error> {
        Error::INVALID_VALUE.unless(!self.is_null() && length <= isize::MAX as usize)?;
        // SAFETY: the caller passed this many bytes.
        Ok(unsafe { std::slice::from_raw_parts(self.0, length) })
    }

    pub fn c_string(&self) -> Result<&CStr, Error> {
        Error::INVALID_VALUE.unless(!self.is_null())?;
        // SAFETY: the caller passed a string that ends in a NUL.
        Ok(unsafe { CStr::from_ptr(self.0.cast()) })
    }

    pub fn text(self) -> Result<String, Error> {
        Ok(self.c_string()?.to_string_lossy().into_owned())
    }
}

pub enum Printable {
    Int(i32),
    Long(u64),
    Pointer(u64),
    Double(f64),
    Text(CString),
}

/// One `printf` conversion. `options` are its flags, width and precision, and `value` suits it.
pub fn format_one(options: &str, conversion: u8, value: &Printable) -> Vec<u8> {
    let length = if matches!(value, Printable::Long(_)) { "ll" } else { "" };
    let format = format!("%{options}{length}{}\0", char::from(conversion));
    let print = |buffer: &mut [u8]| {
        let (to, room, format) =
            (buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr().cast::<c_char>());
        // SAFETY: the format has one conversion, of the type passed; `room` bounds the output.
        unsafe {
            match value {
                Printable::Int(value) => libc::snprintf(to, room, format, *value),
                Printable::Long(value) | Printable::Pointer(value) => {
                    libc::snprintf(to, room, format, *value)
                }
                Printable::Double(value) => libc::snprintf(to, room, format, *value),
                Printable::Text(value) => libc::snprintf(to, room, format, value.as_ptr()),
            }
        }
    };
    let mut text = vec![0; usize::try_from(print(&mut [])).unwrap_or(0) + 1];
    print(&mut text);
    text.pop();
    text
}

/// Through C's `stdout`, so that it stays in order with what the program prints itself.
pub fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: `stdout` is the C library's stream, and the length is the slice's.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
}
