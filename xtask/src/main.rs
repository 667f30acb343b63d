//! Development tasks: `cargo xtask --help`.

mod api;
mod ci;
mod cpp;
mod debian;
mod dist;
mod gpu;
mod hip;
mod hipcc;
mod package;
mod process;
mod python;
mod standin;
mod tidy;
mod tools;

use clap::Parser;

/// warpfit's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run everything that can be checked without a GPU.
    Ci,
    /// Compare every public interface with its record in xtask/api.
    Api(api::Check),
    /// Run clang-tidy on the host C and C++, with warnings as errors.
    Tidy(tidy::Files),
    /// Package every published crate, then test and install it outside the checkout.
    Package,
    /// Make a tarball of the command, the C library and the headers, which needs no Rust.
    Dist(dist::Options),
    /// Test the C and C++ interfaces from an unpacked tarball. Needs no GPU.
    CppTest(hip::Test),
    /// Run the tests that need an NVIDIA GPU, or pack them for a machine that has one.
    GpuTest(gpu::Selection),
    /// Run the benchmarks on an NVIDIA GPU, or pack them for a machine that has one.
    Bench(gpu::Selection),
    /// Run the tests that need AMD's runtime or the GPU compilers. Needs no GPU.
    HipTest(hip::Test),
    /// Print the shell exports that select the HIP stand-in and the GPU compilers.
    ///
    /// Use it as: eval "$(cargo xtask hip-env)"
    HipEnv,
    /// Record HIP's answers again, into tests/hsa-standin/recorded.
    HipRecord,
    /// Lint all Python, and test the Python package with Triton. Needs no GPU.
    Python(python::Checks),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ci => ci::run_all(),
        Task::Api(check) => check.run(),
        Task::Tidy(files) => files.check(),
        Task::Package => package::check(),
        Task::Dist(options) => options.run(),
        Task::CppTest(selection) => cpp::test(selection),
        Task::GpuTest(selection) => gpu::test(&selection),
        Task::Bench(selection) => gpu::bench(&selection),
        Task::HipTest(test) => test.run(),
        Task::HipEnv => hip::print_exports(),
        Task::HipRecord => hip::record(),
        Task::Python(checks) => checks.run(),
    }
}
