//! GPUs by name. docs/devices.md gives the source of each SM count.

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

static PRODUCTS: [Product; 25] = [
    product("v100", "NVIDIA V100", Arch::sm(7, 0), 80),
    product("t4", "NVIDIA T4", Arch::sm(7, 5), 40),
    product("a100", "NVIDIA A100", Arch::sm(8, 0), 108),
    product("a10", "NVIDIA A10", Arch::sm(8, 6), 72),
    product("rtx3090", "NVIDIA GeForce RTX 3090", Arch::sm(8, 6), 82),
    product("l4", "NVIDIA L4", Arch::sm(8, 9), 58),
    product("l40s", "NVIDIA L40S", Arch::sm(8, 9), 142),
    product("rtx4090", "NVIDIA GeForce RTX 4090", Arch::sm(8, 9), 128),
    product("h100", "NVIDIA H100", Arch::sm(9, 0), 132),
    product("h100pcie", "NVIDIA H100 PCIe", Arch::sm(9, 0), 114),
    product("h200", "NVIDIA H200", Arch::sm(9, 0), 132),
    product("b200", "NVIDIA B200", Arch::sm(10, 0), 148),
    product("rtx5090", "NVIDIA GeForce RTX 5090", Arch::sm(12, 0), 170),
    product("gb10", "NVIDIA GB10", Arch::sm(12, 1), 48),
    product("mi100", "AMD Instinct MI100", Arch::gfx(9, 0, 8), 120),
    product("mi210", "AMD Instinct MI210", Arch::gfx(9, 0, 10), 104),
    // HIP shows each die of an MI250 or MI250X as a device.
    product("mi250", "AMD Instinct MI250", Arch::gfx(9, 0, 10), 104),
    product("mi250x", "AMD Instinct MI250X", Arch::gfx(9, 0, 10), 110),
    product("mi300a", "AMD Instinct MI300A", Arch::gfx(9, 4, 2), 228),
    product("mi300x", "AMD Instinct MI300X", Arch::gfx(9, 4, 2), 304),
    product("mi325x", "AMD Instinct MI325X", Arch::gfx(9, 4, 2), 304),
    product("mi350x", "AMD Instinct MI350X", Arch::gfx(9, 5, 0), 256),
    product("mi355x", "AMD Instinct MI355X", Arch::gfx(9, 5, 0), 256),
    product("rx7900xtx", "AMD Radeon RX 7900 XTX", Arch::gfx(11, 0, 0), 48),
    product("rx9070xt", "AMD Radeon RX 9070 XT", Arch::gfx(12, 0, 1), 32),
];

const BRANDS: [&str; 6] = ["nvidia", "geforce", "tesla", "amd", "instinct", "radeon"];

/// What drivers append to a model's name without its limits changing. "Ti" and "Laptop" do change them.
const PACKAGING: &[&str] = &[
    "sxm2", "pg509200", "sxm3", "sxm4", "sxm5", "sxm", "pcie", "nvl", "dgxs", "oam", "vf", "hf",
    "apu", "hbm2e", "hbm2", "hbm3e", "hbm3", "16gb", "24gb", "32gb", "40gb", "48gb", "80gb",
    "94gb", "96gb", "141gb", "180gb", "192gb", "mi250",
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
    if let Ok(arch) = model.parse().map(Arch::hardware)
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
