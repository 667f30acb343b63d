//! Sizes whose text could also mean one number: `16,777,216` and `0x100`.

use serde_json::Value;

use super::{Query, Size};
use crate::{Grouped, Rule, Warning};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Doubt {
    key: String,
    read: Size,
    warning: Warning,
}

/// The one number that the text of a size could also mean.
fn as_one_number(text: &str) -> Option<u64> {
    if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        return u64::from_str_radix(&digits.replace('_', ""), 16).ok();
    }
    let (first, rest) = text.split_once(',')?;
    let is_grouped = first.len() <= 3 && rest.split(',').all(|group| group.len() == 3);
    // `64,128` is the usual way to write two axes.
    let is_usual = rest.split(',').all(|group| group.parse().is_ok_and(u64::is_power_of_two));
    text.replace(',', "").parse().ok().filter(|_| is_grouped && !is_usual)
}

impl Query {
    fn size(&self, key: &str) -> Option<(Size, Rule)> {
        let (size, rule) = match key {
            "grid" => (self.grid, Rule::GridDim),
            "block" => (self.block, Rule::BlockDim),
            "items" => (self.items, Rule::Coverage),
            "items_per_thread" => (self.items_per_thread, Rule::Coverage),
            "items_per_block" => (self.items_per_block, Rule::Coverage),
            _ => return None,
        };
        Some((size?, rule))
    }

    /// Notes the `text` that the size under `key` was read from, to warn if it is ambiguous.
    pub fn note_text(&mut self, key: &str, text: &str) {
        let text = text.trim();
        if let Some(((read, rule), number)) = self.size(key).zip(as_one_number(text)) {
            let message = format!(
                "{key} `{text}` is read as the axes {}; for the one number {}, write {number}",
                read.0,
                Grouped(number)
            );
            self.doubts.push(Doubt {
                key: key.to_owned(),
                read,
                warning: Warning::new(rule, message),
            });
        }
    }

    /// The same for each string of the JSON `object` that the query was read from.
    pub(super) fn note_texts(&mut self, object: &Value) {
        for (key, value) in object.as_object().into_iter().flatten() {
            value.as_str().into_iter().for_each(|text| self.note_text(key, text));
        }
        let objects = object["variants"].as_array().into_iter().flatten();
        for (variant, object) in self.variants.iter_mut().flatten().zip(objects) {
            variant.note_texts(object);
        }
    }

    /// A warning for each ambiguous size that no other has displaced.
    pub(super) fn doubts(&self) -> Vec<Warning> {
        let stands =
            |doubt: &&Doubt| self.size(&doubt.key).is_some_and(|(size, _)| size == doubt.read);
        let own = self.doubts.iter().filter(stands).map(|doubt| doubt.warning.clone());
        own.chain(self.variants.iter().flatten().flat_map(Self::doubts)).collect()
    }
}
