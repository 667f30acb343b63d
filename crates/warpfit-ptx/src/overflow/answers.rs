//! The latest answers to a costly question. A report asks each again for every target.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

const KEPT: usize = 64;

/// The newest first.
pub(super) struct Answers<Q, A>(Mutex<VecDeque<(Q, A)>>);

impl<Q, A> Default for Answers<Q, A> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Q: PartialEq, A: Clone> Answers<Q, A> {
    pub fn to(&self, question: Q, answer: impl FnOnce(&Q) -> A) -> A {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = kept().iter().find(|(own, _)| *own == question) {
            return known.clone();
        }
        let (found, mut kept) = (answer(&question), kept());
        kept.truncate(KEPT - 1);
        kept.push_front((question, found.clone()));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_are_not_worked_out_again() {
        let answers = Answers::default();
        (0..=KEPT).for_each(|question| _ = answers.to(question, |own| 2 * own));
        assert_eq!([1, KEPT, 0].map(|question| answers.to(question, |_| 7)), [2, 2 * KEPT, 7]);
    }
}
