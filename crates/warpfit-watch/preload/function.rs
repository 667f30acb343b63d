//! What is remembered of a function between its launches.

use crate::shapes::Shape;
use crate::sys::read;
use crate::wire::ring::{Ring, event, places};
use crate::wire::{Input, Zone, flag, word};

const MAX_ZONES: usize = 16;

pub struct Function {
    pub id: u64,
    /// The handle of its image, if that is known.
    pub root: Option<usize>,
    /// Each with the offset of its parameter in a buffer of all, if the driver says.
    pub inputs: Vec<(Input, Option<usize>)>,
    /// Its last launch.
    pub words: Vec<u64>,
    /// The words that have changed since its last record in the ring.
    untold: u64,
    /// The last used first.
    zones: Vec<Zone>,
    /// Whether its last launch lies in the first zone, and that holds for any number of launches.
    is_settled: bool,
}

impl Function {
    pub fn new(id: u64, root: Option<usize>, inputs: &[Input]) -> Self {
        let words = vec![0; word::INPUTS + inputs.len()];
        let inputs = inputs.iter().map(|input| (input.clone(), None)).collect();
        Self { id, root, inputs, words, untold: 0, zones: Vec::new(), is_settled: false }
    }

    /// Makes this its last launch, and says whether it is still settled.
    ///
    /// # Safety
    /// If it `is_accepted`, the driver has taken the arguments of `shape` for this function.
    #[inline(always)]
    pub unsafe fn take(&mut self, shape: &Shape, is_accepted: bool) -> bool {
        let ([gx, gy, gz], [bx, by, bz], [cx, cy, cz]) = (shape.grid, shape.block, shape.cluster);
        let mut stated = [gx, gy, gz, bx, by, bz, 0, cx, cy, cz, 0].map(u64::from);
        stated[word::SMEM] = shape.smem;
        stated[word::FLAGS] = flag::COOPERATIVE * u64::from(shape.is_cooperative);
        let (fixed, values) = self.words.split_at_mut(word::INPUTS);
        let mut changed = 0;
        for (place, (word, new)) in fixed.iter_mut().zip(stated).enumerate() {
            changed |= u64::from(std::mem::replace(word, new) != new) << place;
        }
        for (place, (word, input)) in (word::INPUTS..).zip(values.iter_mut().zip(&self.inputs)) {
            // SAFETY: the caller's promise.
            let new = is_accepted.then(|| unsafe { bits(shape, input) }).flatten();
            let new = new.unwrap_or(word::UNKNOWN);
            changed |= u64::from(std::mem::replace(word, new) != new) << place;
        }
        self.untold |= changed;
        let stays =
            |at: usize| (self.zones[0].low[at]..=self.zones[0].high[at]).contains(&self.words[at]);
        self.is_settled = self.is_settled && places(changed).all(stays);
        self.is_settled
    }

    #[inline(always)]
    pub fn push(&mut self, ring: &Ring) {
        ring.push(event::LAUNCH, self.id, std::mem::take(&mut self.untold), &self.words);
    }

    /// Whether a zone lets its last launch pass.
    pub fn enter_zone(&mut self) -> bool {
        let found = self.zones.iter().position(|zone| zone.holds(&self.words));
        let Some(place) = found.filter(|&place| self.zones[place].launches > 0) else {
            return false;
        };
        self.zones.swap(0, place);
        self.is_settled = self.zones[0].launches == u64::MAX;
        self.zones[0].launches -= u64::from(!self.is_settled);
        true
    }

    pub fn add_zone(&mut self, zone: &Zone) {
        self.zones
            .retain(|own| own.launches > 0 && !(zone.holds(&own.low) && zone.holds(&own.high)));
        self.zones.truncate(MAX_ZONES - 1);
        self.zones.insert(0, zone.clone());
        self.is_settled = false;
    }

    pub fn clear_zones(&mut self) {
        (self.zones, self.is_settled) = (Vec::new(), false);
    }
}

/// # Safety
/// The driver has accepted the arguments of `shape` for the kernel that the input belongs to.
#[inline(always)]
unsafe fn bits(shape: &Shape, (input, packed_at): &(Input, Option<usize>)) -> Option<u64> {
    const BUFFER: usize = 1;
    // SAFETY: the caller's promise, and an input lies within its parameter.
    unsafe {
        let parameter = if shape.arguments != 0 {
            read(shape.arguments, 8 * input.parameter as usize)?
        } else {
            let keys =
                (0..).step_by(16).map_while(|at| Some((at, read::<usize>(shape.extra, at)?)));
            let (at, _) = keys.take_while(|&(_, key)| key != 0).find(|&(_, key)| key == BUFFER)?;
            read::<usize>(shape.extra, at + 8)? + (*packed_at)?
        };
        let offset = input.offset as usize;
        match input.bytes {
            1 => read::<u8>(parameter, offset).map(u64::from),
            2 => read::<u16>(parameter, offset).map(u64::from),
            4 => read::<u32>(parameter, offset).map(u64::from),
            _ => read(parameter, offset),
        }
    }
}
