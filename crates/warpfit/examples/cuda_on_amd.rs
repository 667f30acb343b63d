//! Compiles a file of CUDA kernels for an AMD GPU, unchanged, and lists them. It needs hiprtc, and no GPU.
//!
//! `cargo run -p warpfit --example cuda_on_amd -- FILE.cu [gfx942] [-DNAME=VALUE] [-IFOLDER]`

use std::path::Path;
use std::process::ExitCode;

use warpfit::Source;

fn list(file: &Path, rest: &[String]) -> Result<(), Box<dyn std::error::Error>> {
    let text = std::fs::read(file).map_err(|error| format!("{}: {error}", file.display()))?;
    let folder = std::path::absolute(file)?.with_file_name("");
    let mut source = Source::new(&file.to_string_lossy(), &String::from_utf8_lossy(&text))
        .option(&format!("-I{}", folder.display()))
        .cuda_on_amd();
    let mut arch = "gfx942".parse()?;
    for argument in rest {
        match argument.parse() {
            Ok(named) => arch = named,
            Err(_) => source = source.option(argument),
        }
    }

    let binary = warpfit::compile(&source, arch)?;
    let (kernels, left_out) = (binary.kernels(), binary.left_out());
    for kernel in &kernels {
        println!("{kernel}");
    }
    for kernel in &left_out {
        eprintln!("{kernel}");
    }
    for warning in binary.warnings() {
        eprintln!("warning: {warning}");
    }
    eprintln!("{} kernels for {arch}, and {} left out", kernels.len(), left_out.len());
    Ok(())
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let Some((file, rest)) = arguments.split_first() else {
        eprintln!("usage: cuda_on_amd FILE.cu [ARCH] [COMPILER OPTION]...");
        return ExitCode::from(2);
    };
    match list(Path::new(file), rest) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
