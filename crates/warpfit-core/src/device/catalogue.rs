//! GPUs by name. Their counts of SMs come from these sources:
//!
//! - `h200`: our own query.
//! - `v100`, `a100`, `h100`, `b200`, `mi210`, `mi250`, `mi250x`, `mi300x`: public PyTorch traces, and
//!   ROCm/clr#14.
//! - `a10g`, `rtxa5000`, `h20`: public queries.
//! - `a800`, `l20`, `h800`, `h800pcie`, `gh200`, `gb200`, `b300`, `gb300`, `mi308x`: public benchmarks
//!   and tables.
//! - NVIDIA's others: the published count of cores, at 64 or 128 for each SM.
//! - The other Instincts: ROCm's GPU specifications.
//! - `rx7900xtx`, `rx9070xt`: ollama/ollama#3158 and JuliaGPU/AMDGPU.jl#776.
//! - The other Radeons: half of the published compute units.

use super::architectures::{self, ARCHITECTURES};
use crate::{Arch, Device, InvalidInput, Limits};

struct Product {
    key: &'static str,
    name: &'static str,
    arch: Arch,
    sm_count: u64,
}

const fn product(key: &'static str, name: &'static str, arch: Arch, sm_count: u64) -> Product {
    Product { key, name, arch, sm_count }
}

static PRODUCTS: &[Product] = &[
    product("p100", "NVIDIA P100", Arch::sm(6, 0), 56),
    product("v100", "NVIDIA V100", Arch::sm(7, 0), 80),
    product("t4", "NVIDIA T4", Arch::sm(7, 5), 40),
    product("a30", "NVIDIA A30", Arch::sm(8, 0), 56),
    product("a100", "NVIDIA A100", Arch::sm(8, 0), 108),
    product("a800", "NVIDIA A800", Arch::sm(8, 0), 108),
    product("a10", "NVIDIA A10", Arch::sm(8, 6), 72),
    product("a10g", "NVIDIA A10G", Arch::sm(8, 6), 80),
    product("a40", "NVIDIA A40", Arch::sm(8, 6), 84),
    product("rtxa5000", "NVIDIA RTX A5000", Arch::sm(8, 6), 64),
    product("rtxa6000", "NVIDIA RTX A6000", Arch::sm(8, 6), 84),
    product("rtx3060", "NVIDIA GeForce RTX 3060", Arch::sm(8, 6), 28),
    product("rtx3090", "NVIDIA GeForce RTX 3090", Arch::sm(8, 6), 82),
    product("agxorin64gb", "NVIDIA Jetson AGX Orin 64GB", Arch::sm(8, 7), 16),
    product("l4", "NVIDIA L4", Arch::sm(8, 9), 58),
    product("l20", "NVIDIA L20", Arch::sm(8, 9), 92),
    product("l40", "NVIDIA L40", Arch::sm(8, 9), 142),
    product("l40s", "NVIDIA L40S", Arch::sm(8, 9), 142),
    product("rtx6000ada", "NVIDIA RTX 6000 Ada", Arch::sm(8, 9), 142),
    product("rtx4080", "NVIDIA GeForce RTX 4080", Arch::sm(8, 9), 76),
    product("rtx4090", "NVIDIA GeForce RTX 4090", Arch::sm(8, 9), 128),
    product("h20", "NVIDIA H20", Arch::sm(9, 0), 78),
    product("h100", "NVIDIA H100", Arch::sm(9, 0), 132),
    product("h100pcie", "NVIDIA H100 PCIe", Arch::sm(9, 0), 114),
    product("h200", "NVIDIA H200", Arch::sm(9, 0), 132),
    product("h800", "NVIDIA H800", Arch::sm(9, 0), 132),
    product("h800pcie", "NVIDIA H800 PCIe", Arch::sm(9, 0), 114),
    product("gh200", "NVIDIA GH200", Arch::sm(9, 0), 132),
    product("b200", "NVIDIA B200", Arch::sm(10, 0), 148),
    product("gb200", "NVIDIA GB200", Arch::sm(10, 0), 152),
    product("b300", "NVIDIA B300", Arch::sm(10, 3), 148),
    product("gb300", "NVIDIA GB300", Arch::sm(10, 3), 152),
    product("agxthor", "NVIDIA Jetson AGX Thor", Arch::sm(11, 0), 20),
    product("rtx5080", "NVIDIA GeForce RTX 5080", Arch::sm(12, 0), 84),
    product("rtx5090", "NVIDIA GeForce RTX 5090", Arch::sm(12, 0), 170),
    product("rtxpro6000", "NVIDIA RTX PRO 6000", Arch::sm(12, 0), 188),
    product("gb10", "NVIDIA GB10", Arch::sm(12, 1), 48),
    product("mi100", "AMD Instinct MI100", Arch::gfx(9, 0, 8), 120),
    product("mi210", "AMD Instinct MI210", Arch::gfx(9, 0, 10), 104),
    // HIP shows each die of an MI250 or MI250X as a device.
    product("mi250", "AMD Instinct MI250", Arch::gfx(9, 0, 10), 104),
    product("mi250x", "AMD Instinct MI250X", Arch::gfx(9, 0, 10), 110),
    product("mi300a", "AMD Instinct MI300A", Arch::gfx(9, 4, 2), 228),
    product("mi300x", "AMD Instinct MI300X", Arch::gfx(9, 4, 2), 304),
    product("mi308x", "AMD Instinct MI308X", Arch::gfx(9, 4, 2), 80),
    product("mi325x", "AMD Instinct MI325X", Arch::gfx(9, 4, 2), 304),
    product("mi350x", "AMD Instinct MI350X", Arch::gfx(9, 5, 0), 256),
    product("mi355x", "AMD Instinct MI355X", Arch::gfx(9, 5, 0), 256),
    product("rx7900xtx", "AMD Radeon RX 7900 XTX", Arch::gfx(11, 0, 0), 48),
    product("rx7800xt", "AMD Radeon RX 7800 XT", Arch::gfx(11, 0, 1), 30),
    product("8060s", "AMD Radeon 8060S", Arch::gfx(11, 5, 1), 20),
    product("rx9060xt", "AMD Radeon RX 9060 XT", Arch::gfx(12, 0, 0), 16),
    product("r9700", "AMD Radeon AI PRO R9700", Arch::gfx(12, 0, 1), 32),
    product("rx9070xt", "AMD Radeon RX 9070 XT", Arch::gfx(12, 0, 1), 32),
];

/// The driver has one name for Jetson modules of several sizes, so these stand for an architecture.
const FAMILIES: [(&str, Arch); 3] =
    [("orin", Arch::sm(8, 7)), ("agxorin", Arch::sm(8, 7)), ("thor", Arch::sm(11, 0))];

const BRANDS: [&str; 8] =
    ["nvidia", "geforce", "tesla", "jetson", "amd", "instinct", "radeon", "aipro"];

/// What drivers append to a model's name without its limits changing. "Ti" and "Laptop" do change them.
const PACKAGING: &[&str] = &[
    "sxm2",
    "pg509200",
    "sxm3",
    "sxm4",
    "sxm5",
    "sxm6",
    "sxm",
    "pcie",
    "nvl",
    "dgxs",
    "oam",
    "vf",
    "hf",
    "apu",
    "hbm2e",
    "hbm2",
    "hbm3e",
    "hbm3",
    "16gb",
    "24gb",
    "32gb",
    "40gb",
    "48gb",
    "80gb",
    "94gb",
    "96gb",
    "141gb",
    "180gb",
    "192gb",
    "mi250",
    "12gb",
    "120gb",
    "144gb",
    "144g",
    "480gb",
    "3e",
    "ac",
    "pc",
    "generation",
    "blackwellmaxq",
    "blackwell",
    "server",
    "workstation",
    "edition",
    "graphics",
];

impl Product {
    fn device(&self) -> Device {
        let limits = Limits { sm_count: Some(self.sm_count), ..architectures::nearest(self.arch) };
        Device::trusted(self.name, self.arch, limits)
    }
}

pub(super) fn all() -> impl Iterator<Item = (String, Device)> {
    let products = PRODUCTS.iter().map(|product| (product.key.to_owned(), product.device()));
    products.chain(ARCHITECTURES.iter().map(|&(arch, limits)| {
        (arch.to_string(), Device::trusted(&arch.to_string(), arch, limits))
    }))
}

fn strip_all<'a>(mut text: &'a str, words: &[&str]) -> &'a str {
    while let Some(rest) = words.iter().find_map(|word| text.strip_prefix(word)) {
        text = rest;
    }
    text
}

fn squeeze(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn find(name: &str) -> Result<Device, InvalidInput> {
    let squeezed = squeeze(name.split(':').next().unwrap_or(name));
    let model = strip_all(&squeezed, &BRANDS);
    let is_named = |product: &&Product| {
        model.strip_prefix(product.key).is_some_and(|rest| strip_all(rest, PACKAGING).is_empty())
    };
    if let Some(product) = PRODUCTS.iter().filter(is_named).max_by_key(|product| product.key.len())
    {
        return Ok(product.device());
    }
    let family = FAMILIES.iter().find(|(key, _)| *key == model).map(|&(_, arch)| arch);
    if let Some(arch) = family.or(model.parse().map(Arch::hardware).ok())
        && let Some(limits) = architectures::known(arch)
    {
        return Ok(Device::trusted(&arch.to_string(), arch, limits));
    }
    Err(InvalidInput::new(format!(
        "unknown device `{name}`; the nearest names are {}",
        nearest_names(model).join(", ")
    )))
}

fn nearest_names(model: &str) -> Vec<String> {
    let mut scored: Vec<_> =
        all().map(|(key, _)| (strsim::jaro_winkler(model, &squeeze(&key)), key)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, key)| key).collect()
}

#[cfg(test)]
mod tests {
    use crate::Device;

    #[test]
    fn the_drivers_names_give_their_devices() {
        for (name, arch, sms) in [
            ("Tesla P100-PCIE-16GB", "sm_60", Some(56)),
            ("NVIDIA A30", "sm_80", Some(56)),
            ("NVIDIA A800-SXM4-80GB", "sm_80", Some(108)),
            ("NVIDIA RTX A5000", "sm_86", Some(64)),
            ("NVIDIA L20", "sm_89", Some(92)),
            ("NVIDIA A10G", "sm_86", Some(80)),
            ("NVIDIA A40", "sm_86", Some(84)),
            ("NVIDIA RTX A6000", "sm_86", Some(84)),
            ("NVIDIA GeForce RTX 3060", "sm_86", Some(28)),
            ("Orin", "sm_87", None),
            ("NVIDIA L40", "sm_89", Some(142)),
            ("NVIDIA RTX 6000 Ada Generation", "sm_89", Some(142)),
            ("NVIDIA GeForce RTX 4080", "sm_89", Some(76)),
            ("NVIDIA H20-3e", "sm_90", Some(78)),
            ("NVIDIA H800", "sm_90", Some(132)),
            ("NVIDIA H800 PCIe", "sm_90", Some(114)),
            ("NVIDIA GH200 144G HBM3e", "sm_90", Some(132)),
            ("NVIDIA GB200", "sm_100", Some(152)),
            ("NVIDIA B300 SXM6 AC", "sm_103", Some(148)),
            ("NVIDIA GB300", "sm_103", Some(152)),
            ("NVIDIA Thor", "sm_110", None),
            ("NVIDIA GeForce RTX 5080", "sm_120", Some(84)),
            ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "sm_120", Some(188)),
            ("AMD Instinct MI308X", "gfx942", Some(80)),
            ("Radeon 8060S Graphics", "gfx1151", Some(20)),
            ("AMD Radeon AI PRO R9700", "gfx1201", Some(32)),
            ("gfx1250-strict", "gfx1250", None),
        ] {
            let device = Device::named(name).unwrap();
            assert_eq!((&*device.arch().to_string(), device.limits().sm_count), (arch, sms));
        }
        for other in ["RTX 4080 SUPER", "RTX 3060 Ti", "RTX 5080 Laptop GPU", "Quadro RTX 6000"] {
            assert!(Device::named(other).is_err(), "{other}");
        }
    }

    #[test]
    fn architectures_have_their_vendors_figures() {
        for (name, threads, blocks, smem_kib, registers, cluster) in [
            ("sm_60", 2048, 32, 48, 65_536, 1),
            ("sm_61", 2048, 32, 48, 65_536, 1),
            ("sm_107", 1024, 16, 227, 65_536, 8),
            ("gfx906", 2560, 40, 64, 65_536, 1),
            ("gfx1101", 2048, 64, 64, 196_608, 1),
            ("gfx1102", 2048, 64, 64, 131_072, 1),
            ("gfx1103", 2048, 64, 64, 131_072, 1),
            ("gfx1150", 2048, 64, 64, 131_072, 1),
            ("gfx1200", 2048, 64, 64, 196_608, 1),
            ("gfx1250", 2048, 64, 320, 131_072, 16),
        ] {
            let own = *Device::named(name).unwrap().limits();
            assert_eq!(
                [own.max_threads_per_sm, own.max_blocks_per_sm, own.max_smem_per_block / 1024],
                [threads, blocks, smem_kib],
                "{name}"
            );
            assert_eq!([own.registers_per_sm, own.max_cluster], [registers, cluster], "{name}");
        }
    }
}
