//! Counting launches in memory that does not grow with their number.

use std::collections::HashMap;

use super::{Shape, TracedKernel};

/// How many distinct shapes of one kernel are counted one by one.
pub const MAX_SHAPES_PER_KERNEL: usize = 128;

const MEASURES: usize = 14;

#[derive(Default)]
pub(super) struct Tally {
    index: HashMap<Box<str>, usize>,
    kernels: Vec<Counted>,
}

#[derive(Default)]
struct Counted {
    kernel: TracedKernel,
    /// For each measure, the largest of the shapes that found no room in the list.
    largest: Vec<(u64, Shape)>,
}

impl Tally {
    /// The number under which the launches of `name` are counted.
    pub fn kernel(&mut self, name: &str) -> usize {
        if let Some(&index) = self.index.get(name) {
            return index;
        }
        self.index.insert(name.into(), self.kernels.len());
        self.kernels.push(Counted::default());
        self.kernels.len() - 1
    }

    pub fn has(&self, name: &str) -> bool {
        self.index.contains_key(name)
    }

    pub fn saw_call(&mut self, kernel: usize, through_driver: bool) {
        self.kernels[kernel].kernel.through_driver |= through_driver;
    }

    pub fn count(&mut self, kernel: usize, shape: Option<Shape>, launches: u64) {
        let Counted { kernel, largest } = &mut self.kernels[kernel];
        kernel.launches = kernel.launches.saturating_add(launches);
        let Some(shape) = shape else { return };
        kernel.launches_with_geometry = kernel.launches_with_geometry.saturating_add(launches);
        if let Some((_, count)) = kernel.shapes.iter_mut().find(|(known, _)| *known == shape) {
            *count = count.saturating_add(launches);
        } else if kernel.shapes.len() < MAX_SHAPES_PER_KERNEL {
            kernel.shapes.push((shape, launches));
        } else {
            largest.resize(MEASURES, (0, shape));
            for (record, size) in largest.iter_mut().zip(measures(&shape)) {
                if size > record.0 {
                    *record = (size, shape);
                }
            }
        }
    }

    pub fn finish(mut self, is_triton: impl Fn(&str) -> bool) -> Vec<TracedKernel> {
        for (name, index) in self.index {
            let Counted { kernel, largest } = &mut self.kernels[index];
            for (_, shape) in largest {
                if kernel.shapes.iter().all(|(known, _)| known != shape) {
                    kernel.shapes.push((*shape, 1));
                }
            }
            kernel.is_triton = is_triton(&name);
            kernel.name = name.into();
        }
        self.kernels.into_iter().map(|counted| counted.kernel).collect()
    }
}

/// Every quantity of a launch that a GPU sets an upper limit on.
fn measures(shape: &Shape) -> [u64; MEASURES] {
    let product = |axes: [u64; 3]| axes.into_iter().fold(1, u64::saturating_mul);
    let ([grid_x, grid_y, grid_z], [_, _, block_z]) = (shape.grid, shape.block);
    let threads @ [threads_x, threads_y, threads_z] =
        std::array::from_fn(|axis| shape.grid[axis].saturating_mul(shape.block[axis]));
    let registers = u64::from(shape.registers.unwrap_or(0)).saturating_mul(product(shape.block));
    [
        grid_x,
        grid_y,
        grid_z,
        product(shape.grid),
        block_z,
        product(shape.block),
        threads_x,
        threads_y,
        threads_z,
        product(threads),
        registers,
        shape.shared.map_or(0, |shared| shared.most),
        shape.shared.is_none().into(),
        shape.cluster.map_or(0, product),
    ]
}
