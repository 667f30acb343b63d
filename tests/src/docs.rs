//! Makes doctests of the Rust examples in the manual.

macro_rules! pages {
    ($($name:ident = $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )+};
}

pages! {
    contracts = "docs/contracts.md",
    cuda_on_amd = "docs/cuda-on-amd.md",
    hip = "docs/hip.md",
    testing = "docs/testing.md",
    tuning = "docs/tuning.md",
    twins = "docs/twins.md",
    workloads = "docs/workloads.md",
    wrapping = "docs/wrapping.md",
}
