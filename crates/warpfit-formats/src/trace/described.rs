//! Launches that a trace event describes in a line of text: XLA's, and those of the first rocprof.

use super::{Rounded, Shape};

/// `regs:64 static_shared:0 dynamic_shared:98304 grid:512,1,1 block:128,1,1`.
pub(super) fn xla_kernel(details: &str) -> Option<Shape> {
    let value = |key| details.split_whitespace().find_map(|word| word.strip_prefix(key));
    let number = |key| value(key)?.parse::<u64>().ok();
    let axes = |key| {
        let axes: Option<Vec<u64>> = value(key)?.split(',').map(|axis| axis.parse().ok()).collect();
        axes?.try_into().ok().filter(|axes: &[u64; 3]| !axes.contains(&0))
    };
    let parts = number("static_shared:").zip(number("dynamic_shared:"));
    Some(Shape {
        shared: parts.map(|(fixed, dynamic)| Rounded::exact(fixed.saturating_add(dynamic))),
        registers: number("regs:").and_then(|count| count.try_into().ok()),
        ..Shape::new(axes("grid:")?, axes("block:")?)
    })
}

/// The arguments of a HIP call, if it names a kernel:
/// `( kernel(blur(float*)) numBlocks({z(1) y(1) x(5000}) dimBlocks({z(1) y(1) x(128}) ...`.
pub(super) fn hip_call(arguments: &str) -> Option<(&str, Option<Shape>)> {
    let (_, rest) = arguments.split_once(" kernel(")?;
    let mut depth = 1;
    let (name, rest) = rest.split_at(rest.find(|c| {
        depth += i64::from(c == '(') - i64::from(c == ')');
        depth == 0
    })?);
    let number = |text: &str, key: &str| {
        let (_, after) = text.split_once(&format!("{key}("))?;
        after.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    let axes = |key: &&str| {
        let [x, y, z] = match rest.split_once(&format!(" {key}(")) {
            Some((_, fields)) => ["x", "y", "z"].map(|axis| number(fields, axis)),
            None => ["X", "Y", "Z"].map(|axis| number(rest, &format!(" {key}{axis}"))),
        };
        Some([x?, y?, z?])
    };
    let grid = ["numBlocks", "gridDim"].iter().find_map(axes);
    let block = ["dimBlocks", "blockDim", "localWorkSize"].iter().find_map(axes);
    let shape = block.and_then(|block| match grid {
        Some(grid) => Some(Shape::new(grid, block)),
        None => Some(Shape::new(axes(&"globalWorkSize")?, block).with_grid_in_threads()),
    });
    let shared = number(rest, " sharedMemBytes").map(Rounded::exact);
    Some((name, shape.map(|shape| Shape { shared, ..shape })))
}
