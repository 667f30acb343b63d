//! warpfit's C interface. `include/warpfit/planner.h` declares and documents it, and is the safety
//! contract of every function here: a pointer is null or what the header says.

mod abi;
mod boundary;
mod kernel;
mod outcome;
mod planner;
mod regions;
mod report;
mod request;
mod verbs;
