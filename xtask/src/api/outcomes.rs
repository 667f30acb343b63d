//! Runs `cases.ini`, and lists each case's exit status and the shape of the JSON that it prints.

use std::env;

use anyhow::{Context, Result, ensure};
use serde_json::{Deserializer, Value};

use super::Lines;
use super::product::Product;
use crate::process::workspace;
use crate::{standin, tools};

/// Keys whose values are words that programs compare with.
const KEYWORDS: [&str; 9] =
    ["axis", "code", "field", "format", "id", "limited_by", "owner", "verdict", "workload"];

pub fn list(product: &Product) -> Result<Lines> {
    let folders = product.warpfit()?.parent().into_iter().chain([product.python()?]);
    let path = env::join_paths(folders.chain(["/usr/bin", "/bin"].map(AsRef::as_ref)))?;
    let standin = standin::build(&tools::HIP.install()?)?;
    let (mut lines, mut section, mut wrong) = (Lines::new(), "", 0);
    for line in include_str!("cases.ini").lines() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.starts_with('[') {
            section = line;
            continue;
        }
        let case = line.split_once(" = ").and_then(|(head, script)| {
            let (status, name) = head.split_once(' ')?;
            Some((status.parse::<i32>().ok()?, name, script))
        });
        let (status, name, script) =
            case.with_context(|| format!("a case is `STATUS NAME = SCRIPT`, unlike: {line}"))?;
        let mut shell = product.command("/bin/sh");
        shell.args(["-c", script]).env("PATH", &path).env("STANDIN", &standin);
        shell.env("CRATES", workspace().join("crates"));
        let result =
            shell.env("DATA", workspace().join("crates/warpfit-formats/tests/data")).output()?;
        if result.status.code() != Some(status) {
            eprintln!("{section} {line}\n  {}", result.status);
            eprint!("{}", String::from_utf8_lossy(&result.stderr));
            wrong += 1;
        }
        lines.insert(format!("{section} {name}: exit status {status}"));
        for value in Deserializer::from_slice(&result.stdout).into_iter().map_while(Result::ok) {
            describe(&format!("{section} $"), &value, &mut lines);
        }
    }
    ensure!(wrong == 0, "the exit status is not the stated one in {wrong} of the cases");
    Ok(lines)
}

/// A key that is `null` here may get a value later, so only its presence is promised.
fn describe(path: &str, value: &Value, lines: &mut Lines) {
    lines.insert(path.to_owned());
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => {
            if path.rsplit('.').next().is_some_and(|key| KEYWORDS.contains(&key)) {
                lines.insert(format!("{path}: {value}"));
            }
            "string"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| describe(&format!("{path}[]"), item, lines));
            "array"
        }
        Value::Object(members) => {
            members.iter().for_each(|(key, item)| describe(&format!("{path}.{key}"), item, lines));
            "object"
        }
    };
    lines.insert(format!("{path}: {kind}"));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lost(old: &Value, new: &Value) -> Vec<String> {
        let [old, new] = [old, new].map(|value| {
            let mut lines = Lines::new();
            describe("$", value, &mut lines);
            lines
        });
        old.difference(&new).cloned().collect()
    }

    #[test]
    fn a_key_a_type_or_a_keyword_cannot_go_unseen() {
        assert_eq!(lost(&json!({"a": [{"b": null}]}), &json!({"a": [{}]})), ["$.a[].b"]);
        assert_eq!(lost(&json!({"a": 1}), &json!({"a": 1.0})), ["$.a: integer"]);
        assert_eq!(lost(&json!({"axis": "x"}), &json!({"axis": "X"})), ["$.axis: \"x\""]);
    }

    #[test]
    fn wording_figures_and_new_keys_are_free() {
        let old = json!({"help": "a", "limit": 1, "note": null});
        assert!(lost(&old, &json!({"help": "b", "limit": 2, "note": "c", "file": 3})).is_empty());
    }
}
