//! The planner's own block against an exhaustive sweep, and against two common defaults.
//!
//! `cargo xtask bench blocks` runs the sets `own` and `unseen`. By hand it takes the names of sets,
//! among which `fitted`, and a file ending in `.csv` for every timing.

mod cases;
mod scores;
mod sweep;
mod timer;

use std::error::Error;
use std::time::Instant;

use cases::SETS;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let (files, mut names): (Vec<_>, Vec<_>) = arguments.partition(|name| name.ends_with(".csv"));
    if names.is_empty() {
        names = vec!["own".into(), "unseen".into()];
    }
    let find = |name: &String| {
        let unknown =
            || format!("there is no set `{name}`; the sets are {:?}", SETS.map(|set| set.name));
        SETS.iter().find(|set| set.name == name).ok_or_else(unknown)
    };
    let sets = names.iter().map(find).collect::<std::result::Result<Vec<_>, _>>()?;

    let context = warpfit::cuda::context(0)?;
    // SAFETY: there is one stream, so there is nothing to order by events.
    unsafe { context.disable_event_tracking() };
    let device = warpfit::cuda::device(&context)?;
    let load = |source| -> Result<_> {
        Ok(warpfit::cuda::load(&context, warpfit::compile(&source, device.arch())?.code())?)
    };
    let mut timer = timer::Timer::new(context.new_stream()?, &load(SETS[0].source())?)?;
    println!("{device}\nSpeed as a share of the sweep's best: geometric mean (worst)");

    let mut log = "kernel,x,y,size,grid,block,microseconds\n".to_owned();
    for set in sets {
        let (module, start) = (load(set.source())?, Instant::now());
        let score = |case| sweep::score(&mut timer, &module, &case, &mut log);
        let scores = set.cases().into_iter().map(score).collect::<Result<Vec<_>>>()?;
        println!("\nThe set `{}`, in {:.0?}", set.name, start.elapsed());
        scores::print(&scores);
        files.iter().try_for_each(|file| std::fs::write(file, &log))?;
    }
    Ok(())
}
