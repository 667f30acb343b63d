//! Keys that an object states twice. JSON's readers keep the last value, and say nothing.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// A warning that names each key that some object of `json` repeats, if there is one. It is no
/// error, so that stored files keep their answers.
///
/// ```
/// use warpfit_core::batch::repeated_keys;
///
/// assert_eq!(repeated_keys(r#"{"block": 32, "variants": [{"block": 64}, {"block": 96}]}"#), None);
/// assert_eq!(
///     repeated_keys(r#"{"grid": 1, "variants": [{"smem": 1.5, "smem": null}], "grid": -2}"#).unwrap(),
///     "only the last value counts for a key that is stated again: `grid`, `smem`"
/// );
/// ```
pub fn repeated_keys(json: &str) -> Option<String> {
    let mut repeated = BTreeSet::new();
    Search(&mut repeated).deserialize(&mut serde_json::Deserializer::from_str(json)).ok()?;
    let keys = Vec::from_iter(repeated.iter().map(|key| format!("`{key}`"))).join(", ");
    (!keys.is_empty())
        .then(|| format!("only the last value counts for a key that is stated again: {keys}"))
}

struct Search<'a>(&'a mut BTreeSet<String>);

impl<'de> DeserializeSeed<'de> for Search<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($visit:ident($($type:ty)?))+) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    pass_over! { visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Search(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let mut seen = BTreeSet::new();
        while let Some(key) = members.next_key()? {
            self.0.extend(seen.replace(key));
            members.next_value_seed(Search(self.0))?;
        }
        Ok(())
    }
}
