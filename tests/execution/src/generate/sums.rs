//! Sums over a grid-stride loop, and what spoils them under a cap.

use super::builder::Builder;
use super::strides::Walk;
use crate::memory::Buffer::{Aux, Out};
use crate::memory::Effect;
use crate::source::expression::Special::BlockIdx;
use crate::source::expression::Type;

pub(super) const FLAWS_OF_A_SUM: [&str; 9] = [
    "partial sums",
    "squared sum",
    "halved sum",
    "sum from one",
    "sum plus one",
    "greatest sum",
    "branch on the sum",
    "decaying sum",
    "stored sum",
];

impl Builder {
    pub(super) fn sum(&mut self, walk: Walk, finish: &str) {
        let flaw = walk.flaw;
        let sum = self.declare(Type::Word, i32::from(flaw == "sum from one"));
        let kept = if flaw == "decaying sum" { sum * 3 } else { sum };
        self.each(walk, |builder, _, value| builder.assign(sum, kept + value));
        let squares_early = flaw == "squared sum" && self.rng.bool();
        if squares_early {
            self.assign(sum, sum * sum);
        }
        let holder =
            (finish != "sum by atomics").then(|| self.reduce(sum, finish == "sum by shuffles"));
        let total = Aux.at(0);
        let publish = |builder: &mut Self| match flaw {
            "partial sums" => builder.write(Out.at(BlockIdx.on(walk.axis)), Effect::Add, sum),
            "squared sum" if !squares_early => builder.write(total, Effect::Add, sum * sum),
            "halved sum" => builder.write(total, Effect::Add, sum >> 1),
            "sum plus one" => builder.write(total, Effect::Add, sum + 1),
            "greatest sum" => builder.write(total, Effect::Max, sum),
            "branch on the sum" => {
                builder.when((sum & 1).eq(0), |it| it.write(total, Effect::Add, sum))
            }
            "stored sum" => builder.store(total, sum),
            _ => builder.write(total, Effect::Add, sum),
        };
        match holder {
            Some(holder) => self.when(holder, publish),
            None => publish(self),
        }
    }
}
