//! The library that `warpfit watch` preloads. It passes every call on unchanged, and tells the
//! command what was launched. It depends on nothing but `std`, so that the build script can compile it.
//!
//! It takes no lock of its own while it calls a vendor, Python or the dynamic linker.

#![cfg(supported)]

mod call;
mod cuda;
mod cudart;
mod function;
mod hip;
mod hooks;
mod images;
mod launch;
mod link;
mod objects;
mod route;
mod shapes;
mod site;
mod state;
mod sys;
#[allow(dead_code, reason = "the command uses the other half")]
#[path = "../src/wire/mod.rs"]
mod wire;
