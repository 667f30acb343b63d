//! Where a call to one of the library's exported names goes on to.
//!
//! An export jumps there, and leaves the stack as it was: glibc's `dlsym` reads its return address.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::call::wrap;
use crate::cudart;
use crate::hooks::{HOOKS, Hook};
use crate::objects::{self, ByAddress, Object};
use crate::sys::{RTLD_DEFAULT, RTLD_NEXT};

const DLSYM: usize = HOOKS.len();
/// `cudaErrorUnknown` and `hipErrorUnknown`.
const UNKNOWN_ERROR: usize = 999;

/// Where the calls from one object go on to.
#[repr(C)]
pub struct Jump {
    start: usize,
    length: usize,
    target: usize,
}

static NO_JUMP: Jump = Jump { start: 0, length: 0, target: 0 };

/// For each export, the jump of its last caller. That of `dlsym` stays empty.
pub static LAST: [AtomicPtr<Jump>; DLSYM + 1] =
    [const { AtomicPtr::new((&raw const NO_JUMP).cast_mut()) }; DLSYM + 1];

/// Until a launch is refused, it does not matter who reads the last error.
static WATCHES_ERRORS: AtomicBool = AtomicBool::new(false);

/// Exports a name that goes through [`route`] with this number, unless its last jump will do.
macro_rules! export {
    ($name:ident = $number:expr) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "mov r11, [rip + {last} + 8 * {number}]",
                "mov rax, [rsp]; sub rax, [r11]; cmp rax, [r11 + 8]; jae 2f",
                "jmp [r11 + 16]",
                "2: mov r11d, {number}; jmp {thunk}",
                last = sym $crate::route::LAST, number = const $number, thunk = sym $crate::route::thunk
            );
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
    } else if let Some(target) = target(number, caller) {
        return target;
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

pub fn watch_errors() {
    if !WATCHES_ERRORS.swap(true, SeqCst) {
        LAST.iter().for_each(|last| last.store((&raw const NO_JUMP).cast_mut(), SeqCst));
    }
}

fn target(number: usize, caller: usize) -> Option<usize> {
    static KNOWN: [ByAddress<[Jump; 2]>; HOOKS.len()] = [const { ByAddress::new() }; HOOKS.len()];
    let jumps = KNOWN[number].get(caller).or_else(|| bind(number, caller, &KNOWN[number]))?;
    loop {
        let watches_errors = WATCHES_ERRORS.load(SeqCst);
        let jump = &jumps[usize::from(watches_errors)];
        LAST[number].store(std::ptr::from_ref(jump).cast_mut(), SeqCst);
        if WATCHES_ERRORS.load(SeqCst) == watches_errors {
            return Some(jump.target);
        }
    }
}

/// The jumps before and after the first refusal.
#[cold]
fn bind(number: usize, caller: usize, known: &ByAddress<[Jump; 2]>) -> Option<&'static [Jump; 2]> {
    let (hook, object) = (&HOOKS[number], Object::holding(caller));
    let callers = object.as_ref().map_or(caller..caller + 1, |object| object.extent.clone());
    // After a tail call, the caller that we see is not the one that was linked to the function.
    let anywhere =
        || Object::all().iter().filter_map(|own| own.find(hook.name)).find(|&f| !is_own(f));
    let real = definition(hook.name, object).or_else(anywhere)?;
    objects::pin(real);
    let targets = match hook.reads_an_error() {
        true => [real, wrap(number, real)],
        false if cudart::passes_all_on(real) => [real; 2],
        false => [wrap(number, real); 2],
    };
    let jumps = targets.map(|target| Jump { start: callers.start, length: callers.len(), target });
    Some(known.add(callers, jumps))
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
