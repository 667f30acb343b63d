//! The workloads compile for both vendors, and for GPUs without the instructions that they prefer.

use warpfit::{Device, Source, compile};
use warpfit_kernels::workloads::{BiasGradient, CrossEntropy, GemmVariant, SparseAdagrad};

fn compiles_for(arch: &str, variants: impl Iterator<Item = GemmVariant>) {
    let device = Device::named(arch).expect("the catalogue has it");
    let fits = |variant: &GemmVariant| variant.smem() <= device.limits().max_smem_per_block;
    let variants: Vec<_> = variants.filter(fits).collect();
    let mut sources: Vec<Source> = variants.iter().map(|variant| variant.source(64)).collect();
    sources.extend([variants[0].source(63), CrossEntropy::source()]);
    sources.extend([BiasGradient::source(), SparseAdagrad::source()]);
    for source in sources {
        let binary = compile(&source, device.arch()).expect("it compiles");
        assert!(binary.code().starts_with(b"\x7fELF"), "{} for {arch}", source.name());
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn for_nvidia() {
    for arch in ["sm_80", "sm_90"] {
        compiles_for(arch, GemmVariant::all());
    }
    for arch in ["sm_75", "sm_86", "sm_120"] {
        compiles_for(arch, GemmVariant::all().take(1));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn for_hopper_alone() {
    let h100 = Device::named("h100").unwrap();
    let own: Vec<_> = GemmVariant::on(&h100).skip(GemmVariant::all().count()).collect();
    assert!(!own.is_empty());
    for variant in own {
        assert!(variant.smem() <= h100.limits().max_smem_per_block, "{variant}");
        compile(&variant.source(64), "sm_90a".parse().unwrap()).expect("it compiles");
    }
    for other in ["a100", "rtx3090", "b200", "mi300x"] {
        assert!(GemmVariant::on(&Device::named(other).unwrap()).eq(GemmVariant::all()), "{other}");
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn for_amd() {
    for arch in ["gfx90a", "gfx942", "gfx1100"] {
        compiles_for(arch, GemmVariant::all());
    }
    for arch in ["gfx908", "gfx1030", "gfx1201"] {
        compiles_for(arch, GemmVariant::all().take(1));
    }
}
