//! What a hook is, and the macro that declares a library's table of them.

use std::ffi::CStr;

use warplens_arch::{Frame, Outcome};

/// What happens when the program calls one function.
pub struct Hook {
    pub symbol: &'static CStr,
    /// How many machine words of arguments are passed on, besides floating-point registers. More
    /// than the function declares is harmless.
    pub words: usize,
    pub handler: fn(Intercepted) -> Outcome,
}

/// A hook in a table, with what the table says of its function.
pub struct Entry<Class> {
    pub hook: Hook,
    pub class: Class,
}

/// A library whose functions are hooked in whichever process loads it.
pub struct HookedLibrary {
    /// How its file name or its `SONAME` starts.
    pub name: &'static str,
    /// Chooses the hook for one of its exports.
    pub hook_for: fn(&CStr) -> Option<&'static Hook>,
}

/// One call of a hooked function. It is valid until the hook's handler returns.
#[derive(Clone, Copy)]
pub struct Intercepted {
    pub hook: &'static Hook,
    /// The symbol that was called. One hook may serve several.
    pub symbol: &'static CStr,
    /// The index of the stub that was called, which is below [`super::STUB_COUNT`].
    pub stub: usize,
    /// The address of the function itself.
    pub target: usize,
    pub frame: Frame,
}

impl Hook {
    /// `symbol` ends with a NUL.
    pub const fn new(
        symbol: &'static str,
        words: usize,
        handler: fn(Intercepted) -> Outcome,
    ) -> Self {
        let Ok(symbol) = CStr::from_bytes_with_nul(symbol.as_bytes()) else { unreachable!() };
        Self { symbol, words, handler }
    }
}

pub fn find_hook<Class>(table: &'static [Entry<Class>], symbol: &[u8]) -> Option<&'static Hook> {
    table.iter().map(|entry| &entry.hook).find(|hook| hook.symbol.to_bytes() == symbol)
}

impl Intercepted {
    /// The position in `table` of the entry whose hook was called.
    #[inline(always)]
    pub fn index_in<Class>(&self, table: &[Entry<Class>]) -> usize {
        (std::ptr::from_ref(self.hook).addr() - table.as_ptr().addr()) / size_of::<Entry<Class>>()
    }

    /// An integer or pointer argument. The upper half of a 32-bit one is arbitrary.
    #[inline(always)]
    pub fn word(&self, index: usize) -> usize {
        assert!(index < self.hook.words);
        // SAFETY: the handler has not returned, and that word is passed on to the function too.
        unsafe { self.frame.word(index) }
    }

    #[inline]
    pub fn return_address(&self) -> usize {
        // SAFETY: the handler has not returned.
        unsafe { self.frame.return_address() }
    }

    /// Makes the program's call, and returns its integer or pointer result.
    #[inline(always)]
    pub fn forward(&self) -> usize {
        // SAFETY: these are the program's own arguments for this function.
        unsafe { self.frame.replay(self.target, self.hook.words) }
    }

    /// Makes the call with some arguments replaced, each given by its index and its new value.
    ///
    /// # Safety
    /// The function has arguments at those indices, and the new values are valid for it.
    pub unsafe fn forward_with(&self, changes: &[(usize, usize)]) -> usize {
        let Some((&(index, value), others)) = changes.split_first() else { return self.forward() };
        // SAFETY: the caller's promise. The program's own argument is put back.
        unsafe {
            let original = self.frame.replace_word(index, value);
            let result = self.forward_with(others);
            self.frame.replace_word(index, original);
            result
        }
    }

    /// Jumps to the function once the handler has returned, with any arguments left as they are.
    #[inline(always)]
    pub fn pass_through(&self) -> Outcome {
        Outcome::jump_to(self.target)
    }
}

/// Declares a library's table of hooks, from rows of `class => symbol symbol;`.
///
/// The class is a value of the library's own type, which holds all that is needed to decode a call.
/// Each call goes to `enter(call, &class)`. A row may end with `, words = N` if its functions take
/// more than the table's usual number of words.
macro_rules! hooks {
    (
        $visibility:vis static $table:ident: $type:ty, enter = $enter:path, words = $words:expr;
        $($class:expr => $($symbol:ident)+ $(, words = $own_words:expr)?;)*
    ) => {
        $visibility static $table: &[$crate::interpose::Entry<$type>] = {
            fn handler(call: $crate::interpose::Intercepted) -> warplens_arch::Outcome {
                $enter(call, &$table[call.index_in($table)].class)
            }
            hooks!(@entries handler; $($class, [$($own_words,)? $words][0] => $($symbol)+;)*)
        };
    };
    (@entries $handler:ident; $($class:expr, $words:expr => $($symbol:ident)+;)*) => {
        &[$($($crate::interpose::Entry {
            hook: $crate::interpose::Hook::new(concat!(stringify!($symbol), "\0"), $words, $handler),
            class: $class,
        },)+)*]
    };
}
pub(crate) use hooks;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interpose::bind_address;

    hooks! {
        static TABLE: usize, enter = add_class, words = 1;

        100 => first second;
        200 => wide, words = 20;
    }

    fn add_class(call: Intercepted, class: &usize) -> Outcome {
        Outcome::result(class + call.forward())
    }

    extern "C" fn double(value: usize) -> usize {
        2 * value
    }

    #[test]
    fn each_call_comes_with_the_class_of_its_row() {
        type Function = extern "C" fn(usize) -> usize;
        let call = |symbol: &CStr| {
            let hook = find_hook(TABLE, symbol.to_bytes()).unwrap();
            let stub = bind_address(hook, symbol, double as Function as usize).unwrap();
            // SAFETY: the stub is bound to a function of this type.
            (hook.words, unsafe { std::mem::transmute::<usize, Function>(stub) }(4))
        };
        assert_eq!([c"first", c"second", c"wide"].map(call), [(1, 108), (1, 108), (20, 208)]);
        assert!(find_hook(TABLE, b"third").is_none());
    }
}
