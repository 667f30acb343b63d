//! The table of results.

/// `unread` is warpfit without the kernel's reading, as from C++.
const CHOOSERS: [&str; 4] = ["warpfit", "unread", "for_num_elems", "MaxPotentialBlockSize"];

pub struct Score {
    pub kernel: &'static str,
    /// Each chooser's speed as a share of the best.
    pub shares: [f64; CHOOSERS.len()],
    pub detail: String,
}

pub fn print(scores: &[Score]) {
    let line = |kernel: &str, cases: &str, cells: [String; CHOOSERS.len()]| {
        println!(
            "  {kernel:<21} {cases:>5}  {}",
            cells.map(|cell| format!("{cell:<15}")).concat().trim_end()
        );
    };
    line("kernel", "cases", CHOOSERS.map(String::from));
    let mut kernels: Vec<_> = scores.iter().map(|score| score.kernel).collect();
    kernels.dedup();
    for kernel in kernels.into_iter().chain(["all"]) {
        let own =
            Vec::from_iter(scores.iter().filter(|score| kernel == "all" || score.kernel == kernel));
        let cell = |chooser: usize| {
            let shares = || own.iter().map(|score| score.shares[chooser]);
            let mean = (shares().map(f64::ln).sum::<f64>() / own.len() as f64).exp();
            format!("{mean:.3} ({:.3})", shares().fold(1.0, f64::min))
        };
        line(kernel, &own.len().to_string(), std::array::from_fn(cell));
    }
    let mut worst: Vec<_> = scores.iter().collect();
    worst.sort_by(|a, b| a.shares[0].total_cmp(&b.shares[0]));
    println!("warpfit's worst cases:");
    for Score { kernel, shares, detail } in worst.into_iter().take(5) {
        println!("  {:.3}  {kernel}, {detail}", shares[0]);
    }
}
