//! Where a call to one of the library's exported names goes on to.
//!
//! An export jumps there, and leaves the stack as it was: glibc's `dlsym` reads its return address.

use std::ffi::{CStr, c_char};

use crate::call::wrap;
use crate::hooks::{HOOKS, Hook};
use crate::objects::{self, ByAddress, Object};
use crate::sys::{RTLD_DEFAULT, RTLD_NEXT};

const DLSYM: usize = 0xffff;
/// `cudaErrorUnknown` and `hipErrorUnknown`.
const UNKNOWN_ERROR: usize = 999;

/// Exports a name that goes through [`route`] with this number.
macro_rules! export {
    ($name:ident = $number:expr) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("mov r11d, {}", "jmp {}", const $number, sym $crate::route::thunk);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!("mov x9, #{}", "b {}", const $number, sym $crate::route::thunk);
        }
    };
}
pub(crate) use export;

export!(dlsym = DLSYM);

/// Saves the argument registers, asks [`route`], and jumps to its answer.
#[unsafe(naked)]
pub unsafe extern "C" fn thunk() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        "push r9; push r8; push rcx; push rdx; push rsi; push rdi",
        "mov edi, r11d; mov rsi, [rsp + 48]; mov rdx, rsp",
        "sub rsp, 8; call {}; add rsp, 8",
        "pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9",
        "jmp rax",
        sym route
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "stp x0, x1, [sp, #-80]!; stp x2, x3, [sp, #16]; stp x4, x5, [sp, #32]",
        "stp x6, x7, [sp, #48]; str x30, [sp, #64]",
        "mov x0, x9; mov x1, x30; mov x2, sp; bl {}; mov x16, x0",
        "ldr x30, [sp, #64]; ldp x6, x7, [sp, #48]",
        "ldp x4, x5, [sp, #32]; ldp x2, x3, [sp, #16]; ldp x0, x1, [sp], #80",
        "br x16",
        sym route
    );
}

unsafe extern "C" fn route(number: usize, caller: usize, arguments: &mut [usize; 2]) -> usize {
    extern "C" fn first_argument(value: usize) -> usize {
        value
    }
    let answer = if number == DLSYM {
        // SAFETY: these are the arguments of `dlsym`.
        match unsafe { look_up(arguments, caller) } {
            Some(function) => function,
            None => return objects::next_dlsym() as usize,
        }
    } else if let Some(wrapper) = wrapper_for(number, caller) {
        return wrapper;
    } else {
        UNKNOWN_ERROR
    };
    arguments[0] = answer;
    first_argument as *const () as usize
}

/// The answer to `dlsym`, unless the real one is to give it.
unsafe fn look_up([handle, name]: &mut [usize; 2], caller: usize) -> Option<usize> {
    // Sanitizers and allocators ask before `strlen` works, so the compiler must not call that.
    let is_asked_for = |hook: &Hook| {
        let mut bytes = hook.name.to_bytes_with_nul().iter().enumerate();
        // SAFETY: the name is a C string, and the comparison stops at its end.
        bytes.all(|(at, &byte)| unsafe { (*name as *const u8).add(at).read_volatile() } == byte)
    };
    // Whoever asks for the next definition is an interposer too, and is called through us.
    if *handle == RTLD_NEXT || *name == 0 {
        return None;
    }
    let number = HOOKS.iter().position(is_asked_for)?;
    // SAFETY: it is the program's own call.
    let found = unsafe { objects::next_dlsym()(*handle, *name as *const c_char) };
    if found == 0 || !is_own(found) {
        return Some(wrap(number, found));
    }
    let real =
        definition(HOOKS[number].name, Object::holding(caller).filter(|_| *handle == RTLD_DEFAULT));
    if real.is_none() {
        // Only our export has the name, so the program must be told that nothing has.
        // SAFETY: as above; no object after this one defines it.
        return Some(std::hint::black_box(unsafe { objects::next_dlsym()(RTLD_NEXT, *name as _) }));
    }
    real.map(|real| wrap(number, real))
}

fn is_own(function: usize) -> bool {
    Object::own().is_some_and(|own| own.extent.contains(&function))
}

#[inline]
fn wrapper_for(number: usize, caller: usize) -> Option<usize> {
    static KNOWN: [ByAddress<usize>; HOOKS.len()] = [const { ByAddress::new() }; HOOKS.len()];
    KNOWN[number].get(caller).copied().or_else(|| bind(number, caller, &KNOWN[number]))
}

#[cold]
fn bind(number: usize, caller: usize, known: &ByAddress<usize>) -> Option<usize> {
    let (name, object) = (HOOKS[number].name, Object::holding(caller));
    let callers = object.as_ref().map_or(caller..caller + 1, |object| object.extent.clone());
    // After a tail call, the caller that we see is not the one that was linked to the function.
    let anywhere = || Object::all().iter().filter_map(|own| own.find(name)).find(|&f| !is_own(f));
    let real = definition(name, object).or_else(anywhere)?;
    objects::pin(real);
    Some(*known.add(callers, wrap(number, real)))
}

/// What the dynamic linker would have found for `caller`, without this library.
fn definition(name: &CStr, caller: Option<Object>) -> Option<usize> {
    let global = objects::find(RTLD_NEXT, name);
    let local = caller.and_then(|caller| caller.find(name)).filter(|&found| !is_own(found));
    // Each major release of CUDA's runtime has its own symbol version, and so its own callers.
    let release = |function: Option<usize>| {
        let object = Object::holding(function?)?;
        let name = object.file_name();
        name.starts_with(b"libcudart").then(|| name.to_vec())
    };
    match (release(global), release(local)) {
        (Some(first), Some(own)) if first != own => local,
        _ => global.or(local),
    }
}
