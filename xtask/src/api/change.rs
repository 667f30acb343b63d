//! Which differences between two listings can break a caller.

use std::collections::BTreeSet;

pub struct Change {
    pub breaking: Vec<String>,
    pub added: Vec<String>,
}

impl Change {
    pub fn between(old: &str, new: &str) -> Self {
        let [old, new] = [old, new].map(|listing| listing.lines().collect::<BTreeSet<_>>());
        let mut breaking: Vec<_> = old.difference(&new).map(|line| format!("- {line}")).collect();
        let mut added = Vec::new();
        for line in new.difference(&old) {
            // Those who match on, build or implement the whole must now name the new part.
            let extends_closed = line
                .split_once(super::listing::PART_OF)
                .is_some_and(|(_, whole)| old.contains(super::listing::closed(whole).as_str()));
            if extends_closed {
                breaking.push(format!("+ {line}"));
            } else {
                added.push((*line).to_owned());
            }
        }
        Self { breaking, added }
    }
}

#[cfg(test)]
mod tests {
    use super::Change;

    const OLD: &str = "closed Axis\npub Axis::X // part of Axis\npub fn plan(u64)\n";

    fn counts(new: &str) -> (usize, usize) {
        let change = Change::between(OLD, new);
        (change.breaking.len(), change.added.len())
    }

    #[test]
    fn a_removed_or_changed_line_breaks() {
        assert_eq!(counts(OLD), (0, 0));
        assert_eq!(counts(&OLD.replace("pub fn plan(u64)\n", "")), (1, 0));
        assert_eq!(counts(&OLD.replace("u64", "u32")), (1, 1));
    }

    #[test]
    fn an_addition_breaks_only_what_was_closed() {
        assert_eq!(counts(&format!("{OLD}pub fn check()")), (0, 1));
        assert_eq!(counts(&format!("{OLD}pub Axis::W // part of Axis")), (1, 0));
        assert_eq!(counts(&format!("{OLD}closed New\npub New::A // part of New")), (0, 2));
    }
}
