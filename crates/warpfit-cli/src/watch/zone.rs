//! The launches around one that need not wait for their verdict.
//!
//! They are judged all the same, a moment later. A zone only has to be right about where a finding
//! can be, since a site can be had only while its thread waits.

use warpfit_watch::wire::{Zone, word};

use super::subject::{Class, Index, Subject};

/// How far a zone may reach above its launch, in sixteenths, with the steps back from there.
const GROWTH: [u64; 6] = [256, 64, 32, 20, 17, 16];

/// The least of the 8-byte values that are taken for addresses.
const ADDRESSES: u64 = 1 << 44;

/// How much a zone may leave to chance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// A finding has slipped into an earlier zone.
    Exact,
    /// As far as its corner has the same verdict.
    Proved,
    /// The arguments change so wildly that proofs would hold the program up.
    AnyArguments,
}

pub fn around(
    subject: &Subject,
    words: &[u64],
    class: &Class,
    reach: Reach,
    launches: u64,
) -> Zone {
    let mut zone = Zone { low: words.to_vec(), high: words.to_vec(), launches };
    if reach == Reach::Exact {
        return zone;
    }
    let block = if subject.is_triton() { 0..0 } else { word::BLOCK..word::BLOCK + 3 };
    for at in (word::GRID..word::GRID + 3).chain(block).chain([word::SMEM]) {
        let is_alike = |corner: &[u64], value| {
            let mut corner = corner.to_vec();
            corner[at] = value;
            subject.broken(&corner) == class.broken
        };
        let least = words[at].min(u64::from(at != word::SMEM));
        if class.index != Index::Wraps && is_alike(&zone.low, least) {
            zone.low[at] = least;
        }
        // A grid of clusters grows by whole ones.
        let cluster = subject.kernel.facts().required_cluster.map(<[u64; 3]>::from);
        let unit = match at.checked_sub(word::GRID).filter(|&axis| axis < 3) {
            Some(axis) => cluster.map_or(words[word::CLUSTER + axis], |own| own[axis]).max(1),
            None => 1,
        };
        let (mut alike, mut beyond) = (words[at] / unit, grown(words[at], GROWTH[0]) / unit + 1);
        if is_alike(&zone.high, (beyond - 1) * unit) {
            alike = beyond - 1;
        }
        while beyond - alike > 1 {
            let middle = alike + (beyond - alike) / 2;
            *(if is_alike(&zone.high, middle * unit) { &mut alike } else { &mut beyond }) = middle;
        }
        zone.high[at] = words[at].max(alike * unit);
    }
    if class.index == Index::Unread || reach == Reach::AnyArguments {
        zone.low[word::INPUTS..].fill(0);
        zone.high[word::INPUTS..].fill(u64::MAX);
    } else {
        fit_to_indices(subject, words, class.index, &mut zone);
    }
    zone
}

fn grown(value: u64, sixteenths: u64) -> u64 {
    (value.saturating_add(1).saturating_mul(sixteenths) / 16 - 1).max(value)
}

/// Grows the grid and the arguments together, as a larger tensor would.
fn fit_to_indices(subject: &Subject, words: &[u64], index: Index, zone: &mut Zone) {
    // Each input stays among the counts, the negative numbers or the addresses.
    let tops =
        subject.inputs().iter().map(|input| (1_u64 << (8 * input.bytes - 1)).min(ADDRESSES) - 1);
    let tops: Vec<_> = zone.high[..word::INPUTS].iter().copied().chain(tops).collect();
    let corner = |growth| {
        let each = words.iter().zip(&tops).enumerate();
        let grow = |(at, (&value, &top)): (usize, (&u64, &u64))| match at {
            word::SMEM => top,
            _ => grown(value, growth).min(top).max(value),
        };
        each.map(grow).collect::<Vec<_>>()
    };
    let is_alike = |corner: &Vec<u64>| subject.index(corner, true) == index;
    zone.high = GROWTH.into_iter().map(corner).find(is_alike).unwrap_or_else(|| words.to_vec());
    for (at, input) in (word::INPUTS..).zip(subject.inputs()) {
        if words[at] <= tops[at] && index != Index::Wraps {
            zone.low[at] = 0;
        } else if input.decode(words[at]).is_none() && input.bytes == 8 {
            (zone.low[at], zone.high[at]) = (ADDRESSES, ADDRESSES.wrapping_neg());
        }
    }
}
