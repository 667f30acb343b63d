//! A pretend CUDA driver: see the README beside this crate.

#![allow(non_snake_case, reason = "they are the driver's names")]

/// Defines a file's driver functions, some `also` under a second name, and lists them as `EXPORTS`.
/// A body has the locked driver, and returns a [`status::Result`].
macro_rules! exports {
    (@one $driver:ident $name:ident $parameters:tt $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $parameters -> u32 {
            $crate::state::call(|#[allow(unused_variables)] $driver| $body)
        }
    };
    ($driver:ident; $($(#[also($alias:ident)])? fn $name:ident $parameters:tt $body:block)+) => {
        $(
            exports!(@one $driver $name $parameters $body);
            $(exports!(@one $driver $alias $parameters $body);)?
        )+

        pub const EXPORTS: &[(&str, *const ())] = &[$(
            (stringify!($name), $name as *const ()),
            $((stringify!($alias), $alias as *const ()),)?
        )+];
    };
}

mod context;
mod device;
mod h200;
mod launch;
mod library;
mod lookup;
mod memory;
mod module;
mod pointers;
mod ptx;
mod state;
mod status;
mod stream;
