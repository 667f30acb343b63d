//! The catalogue, queries and lowered limits.

#![cfg(test)]

use std::convert::Infallible;

use warpfit_core::{Arch, Device, Dim3, Kernel, LaunchPlanner, Limits, Request, Rule};

fn queried(arch: &str, report: impl FnOnce(&mut Limits)) -> Device {
    let query = |limits: &mut Limits| {
        report(limits);
        Ok::<_, Infallible>(())
    };
    Device::queried("live", arch.parse().unwrap(), query).unwrap()
}

#[test]
fn every_entry_is_found_by_its_short_name_and_its_own_and_survives_a_file() {
    for (key, device) in Device::catalogue() {
        assert_eq!(Device::named(&key.to_uppercase()).as_ref(), Ok(&device));
        assert_eq!(Device::named(device.name()).as_ref(), Ok(&device));
        assert_eq!(
            Device::from_json(&serde_json::to_string(&device).unwrap()).as_ref(),
            Ok(&device)
        );
        assert_eq!(device.limits().sm_count.is_none(), key.parse::<Arch>().is_ok(), "{key}");
        let requeried = queried(&device.arch().to_string(), |limits| *limits = *device.limits());
        assert_eq!((requeried.limits(), requeried.warnings()), (device.limits(), &[][..]), "{key}");
    }
}

#[test]
fn a_file_may_have_a_banner_and_cannot_lift_y_or_z() {
    let mi300x = Device::named("mi300x").unwrap();
    let saved = serde_json::to_string(&mi300x).unwrap().replace(",65535,65535]", ",65536,700000]");
    assert!(saved.contains("700000"));
    assert_eq!(Device::from_json(&format!("  Running `warpfit`\r\n\r\n{saved}")), Ok(mi300x));
    assert!(Device::from_json("no JSON here").is_err());
}

#[test]
fn an_implausible_value_is_replaced_with_a_warning() {
    let device = queried("sm_120", |limits| {
        limits.max_smem_per_block = 4_294_967_297;
        limits.lanes = 48;
        limits.sm_count = Some(0);
        limits.max_grid.y = 65_536;
    });
    assert_eq!(device.limits(), Device::named("sm_120").unwrap().limits());
    assert_eq!(device.warnings().len(), 3);
    assert!(
        device
            .warnings()
            .iter()
            .any(|warning| warning.contains("4,294,967,297") && warning.contains("101,376"))
    );
}

#[test]
fn an_unknown_gpu_plans_from_its_query_and_keeps_its_vendors_rules() {
    let planner = LaunchPlanner::new(queried("gfx1250", |limits| {
        (limits.lanes, limits.max_smem_per_block, limits.smem_per_sm) = (32, 327_680, 327_680);
    }));
    let request = Request::for_grid(1).num_warps(32).smem(327_680);
    assert!(planner.fits(&Kernel::default(), &request));
    assert!(planner.check(&Kernel::default(), &request.grid(1 << 22)).breaks(Rule::ThreadsPerAxis));
}

#[test]
fn limits_only_fall_and_the_real_device_owns_the_plan() {
    let h100 = Device::named("h100").unwrap();
    let toy = h100
        .lowered(|limits| {
            (limits.max_grid, limits.max_threads_per_axis) = (Dim3::new(7, 1 << 20, 1), Some(999))
        })
        .unwrap();
    assert_eq!(
        (toy.limits().max_grid, toy.limits().max_threads_per_axis),
        (Dim3::new(7, 65_535, 1), Some(999))
    );
    assert!(h100.lowered(|limits| limits.lanes = 16).is_err());
    assert!(h100.lowered(|limits| limits.max_grid.x = 0).is_err());

    let plan = LaunchPlanner::new(toy).plan(&Kernel::default(), &Request::for_items(64)).unwrap();
    assert!(plan.is_for_device(&h100) && !plan.is_for_device(&Device::named("a100").unwrap()));
}
