use warpfit::{Axis, BlockRule, Contract, Device, Gpu, IndexWidth, Plan, Request, Source};
use warpfit_kernels::workloads::SparseAdagrad;
use warpfit_tests::numbers::{assert_close, noise, widen};

const RATE: f32 = 0.5;
const EPSILON: f32 = 0.125;

/// Updates `count` of 211 rows, and names one more that is beyond the table.
fn verify(gpu: &Gpu, workload: &SparseAdagrad, count: u32, width: usize) -> Plan {
    const TABLE_ROWS: u32 = 211;
    let mut indices: Vec<_> = (0..count).map(|item| item * 37 % TABLE_ROWS).collect();
    indices.insert(indices.len() / 2, TABLE_ROWS);
    let weights = noise(1, TABLE_ROWS as usize * width, 1.0);
    let moments: Vec<_> = noise(2, TABLE_ROWS as usize, 1.0).into_iter().map(f32::abs).collect();
    let gradients = noise(3, indices.len() * width, 2.0);

    let (mut wanted_weights, mut wanted_moments) = (widen(&weights), widen(&moments));
    for (&index, gradient) in indices.iter().zip(widen(&gradients).chunks(width)) {
        let Some(moment) = wanted_moments.get_mut(index as usize) else { continue };
        *moment += gradient.iter().map(|g| g * g).sum::<f64>() / width as f64;
        for (weight, g) in wanted_weights[index as usize * width..].iter_mut().zip(gradient) {
            *weight -= f64::from(RATE) * g / (moment.sqrt() + f64::from(EPSILON));
        }
    }

    let [mut weights, mut moments, gradients] =
        [weights, moments, gradients].map(|values| gpu.upload(&values).unwrap());
    let indices = gpu.upload(&indices).unwrap();
    let plan = workload.run(&mut weights, &mut moments, width, &indices, &gradients).unwrap();
    let case = format!("{count} rows of {width}");
    assert_close(&case, &weights.to_vec().unwrap(), &wanted_weights, (0.0, 2e-6));
    assert_close(&case, &moments.to_vec().unwrap(), &wanted_moments, (2e-6, 0.0));
    plan
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn any_width_runs_direct() {
    let gpu = Gpu::open(0).unwrap();
    let workload = SparseAdagrad::new(&gpu, RATE, EPSILON).unwrap();
    for width in [1, 3, 4, 12, 17, 33, 128, 131, 260] {
        let plan = verify(&gpu, &workload, 70, width);
        assert_eq!((plan.variant(), plan.block().product()), (0, 1024));
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_twin_takes_over_beyond_a_cap_on_threads() {
    let gpu = Gpu::open(0).unwrap().lowered(|limits| limits.max_threads_per_axis = Some(64));
    let gpu = gpu.unwrap();
    let workload = SparseAdagrad::new(&gpu, RATE, EPSILON).unwrap();
    for width in [17, 128, 131, 260] {
        assert_eq!(verify(&gpu, &workload, 10, width).variant(), 0);
        assert_eq!(verify(&gpu, &workload, 200, width).variant(), 1);
    }
}

/// About 20 GB, so the GPU makes the data and checks every value in float64.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn huge_update_passes_2_to_the_32_threads() {
    const WIDTH: usize = 17; // the narrowest row that takes a group of 32 lanes
    const COUNT: u64 = (1 << 27) + 100_001;
    const TABLE_ROWS: u64 = COUNT + 1000;
    let native = Gpu::open(0).unwrap();
    let mi300x = *Device::named("mi300x").unwrap().limits();
    let capped = native.lowered(|limits| {
        limits.max_threads_per_axis = mi300x.max_threads_per_axis;
        limits.max_threads_per_launch = mi300x.max_threads_per_launch;
    });

    let source = Source::new("adagrad_check.cu", include_str!("adagrad_check.cu"))
        .define("WIDTH", WIDTH)
        .define("COUNT", format!("{COUNT}ull"))
        .define("TABLE_ROWS", format!("{TABLE_ROWS}ull"))
        .define("RATE", RATE)
        .define("EPSILON", EPSILON);
    let module = native.compile(&source).unwrap();
    let contract = Contract::new().items_per_thread(1).stride(Axis::X);
    let contract = contract.block(BlockRule::AnyWarps).index_width(IndexWidth::U64);
    let [fill, check] = ["fill", "check"].map(|name| module.declare(name, contract).unwrap());
    let request = Request::for_items(TABLE_ROWS);
    let [mut weights, mut moments, gradients] =
        [TABLE_ROWS as usize * WIDTH, TABLE_ROWS as usize, COUNT as usize * WIDTH]
            .map(|len| native.zeros::<f32>(len).unwrap());
    let indices = native.zeros::<u32>(COUNT as usize).unwrap();
    let wrong_rows = |weights: &_, moments: &_| {
        let wrong = native.zeros::<u64>(1).unwrap();
        // SAFETY: the arguments are the kernel's, and as long as its macros say.
        unsafe { native.launch(&check, request, &[weights, moments, &wrong]) }.unwrap();
        wrong.to_vec().unwrap()[0]
    };

    for gpu in [&native, &capped.unwrap()] {
        // SAFETY: as above.
        unsafe { native.launch(&fill, request, &[&weights, &moments, &indices, &gradients]) }
            .unwrap();
        assert_eq!(wrong_rows(&weights, &moments), COUNT, "the check sees a missing update");
        let workload = SparseAdagrad::new(gpu, RATE, EPSILON).unwrap();
        let plan = workload.run(&mut weights, &mut moments, WIDTH, &indices, &gradients).unwrap();
        assert_eq!(wrong_rows(&weights, &moments), 0);

        let is_capped = gpu.device().limits().max_threads_per_launch.is_some();
        let threads = plan.grid().product() * plan.block().product();
        println!("{}: variant {}, {threads} threads", gpu.device().name(), plan.variant());
        assert_eq!((plan.variant() == 1, threads < 1 << 32), (is_capped, is_capped));
    }
}
