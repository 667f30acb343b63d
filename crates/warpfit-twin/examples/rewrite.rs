//! Prints a PTX module with a twin for each kernel that can have one, and says why the rest cannot.
//!
//! ```text
//! cargo run -p warpfit-twin --example rewrite -- kernels.ptx > twins.ptx
//! ```

use std::error::Error;

use warpfit_twin::ptx::Module;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: rewrite FILE.ptx")?;
    let ptx = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let module = Module::parse(&ptx).map_err(|refusal| format!("{path}: {refusal}"))?;
    println!("{}", ptx.trim_end_matches('\0'));
    let (mut rewritten, mut limited, mut refused) = (0, 0, 0);
    for kernel in module.kernels() {
        match module.twin(kernel) {
            Ok(twin) => {
                print!("{}", twin.text());
                rewritten += 1;
                limited += usize::from(twin.untested_compiler().is_some());
            }
            Err(refusal) => {
                eprintln!("{kernel}: {refusal}");
                refused += 1;
            }
        }
    }
    eprintln!(
        "{path}: {rewritten} rewritten ({limited} only within the hardware's ranges), {refused} refused"
    );
    Ok(())
}
