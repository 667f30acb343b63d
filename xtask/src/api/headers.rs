//! Lists the declarations and macros of the headers, as clang sees them for each kind of GPU.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Deserializer, Value};

use super::{Lines, items};
use crate::process::workspace;
use crate::tools;

/// Headers, each of which includes the one before it, and how they are compiled.
struct Family {
    headers: &'static [&'static str],
    /// `{cuda}` stands for the folder of CUDA's headers.
    flags: &'static str,
    /// Each follows `flags`, and ends in a name for the record.
    targets: &'static [&'static str],
}

const DEVICE_HEADERS: &[&str] = &[
    "crates/warpfit-backend/include/warpfit.h",
    "crates/warpfit-backend/include/warpfit_data.h",
    "crates/warpfit-backend/include/warpfit_matrix.h",
];

/// One target for each branch that the headers take.
const FAMILIES: &[Family] = &[
    Family {
        headers: DEVICE_HEADERS,
        flags: "-xcuda -nocudainc -nocudalib --cuda-device-only -std=c++17 -Icuda-kernels/include \
                -D__device__=__attribute__((device))",
        targets: &["--cuda-gpu-arch=sm_75", "--cuda-gpu-arch=sm_90"],
    },
    Family {
        headers: DEVICE_HEADERS,
        flags: "-xhip -nogpuinc -nogpulib --cuda-device-only -std=c++17 -Ihip-kernels/include \
                -D__device__=__attribute__((device))",
        targets: &["--offload-arch=gfx908", "--offload-arch=gfx942", "--offload-arch=gfx1100"],
    },
    Family {
        headers: &[
            "crates/warpfit-c/include/warpfit/planner.h",
            "crates/warpfit-c/include/warpfit/launch.hpp",
        ],
        flags: "-xc++ --no-default-config -isystem{cuda}",
        targets: &["-std=c++17"],
    },
];

pub fn list() -> Result<Lines> {
    let clang = tools::CLANG.install()?.join("bin/clang");
    let cuda = tools::NVCC.install()?.join("targets/x86_64-linux/include");
    let mut lines = Lines::new();
    for Family { headers, flags, targets } in FAMILIES {
        for target in *targets {
            let mut seen = Lines::new();
            for header in *headers {
                let found = contents(&clang, &cuda, &format!("{flags} {target} {header}"))
                    .with_context(|| format!("cannot list {header} with {target}"))?;
                let file = header.rsplit('/').next().unwrap_or(header);
                let target = target.rsplit('=').next().unwrap_or(target);
                lines.extend(found.difference(&seen).map(|it| format!("{file} {it} ({target})")));
                seen = found;
            }
        }
    }
    Ok(lines)
}

fn contents(clang: &Path, cuda: &Path, arguments: &str) -> Result<Lines> {
    // The bodies of functions name the vendors' built-ins, which are missing here, so clang's status
    // says nothing. A declaration that it cannot read is left out, and so is reported as lost.
    let print = |what: &str| {
        let mut clang = Command::new(clang);
        clang.current_dir(workspace()).args(what.split(' '));
        clang.args(arguments.split(' ').map(|it| it.replace("{cuda}", &cuda.to_string_lossy())));
        clang.arg("-ferror-limit=0").output().map(|output| output.stdout)
    };
    let mut lines = Lines::new();
    let tree = print("-fsyntax-only -Xclang -ast-dump=json -Xclang -ast-dump-filter=warpfit")?;
    for node in Deserializer::from_slice(&tree).into_iter() {
        let node: Value = node?;
        // clang names an unnamed struct after its file, whose folder may match the filter too.
        if word(&node, "name").starts_with("warpfit") {
            declare("", &node, &mut lines);
        }
    }
    let macros = String::from_utf8(print("-E -dM")?)?;
    let macros = macros.lines().filter(|line| line.starts_with("#define WARPFIT_"));
    lines.extend(macros.map(|line| line.trim_end().to_owned()));
    Ok(lines)
}

fn word<'a>(node: &'a Value, key: &str) -> &'a str {
    node[key].as_str().unwrap_or_default()
}

fn children<'a>(node: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&node["inner"]).filter(move |child| word(child, "kind").ends_with(kind))
}

fn type_of(node: &Value) -> &str {
    word(&node["type"], "qualType")
}

fn declare(scope: &str, node: &Value, lines: &mut Lines) {
    let is_defined_outside_its_class = !node["parentDeclContextId"].is_null();
    if node["isImplicit"] == true || node["isInvalid"] == true || is_defined_outside_its_class {
        return;
    }
    let name = format!("{scope}{}", word(node, "name"));
    match word(node, "kind") {
        "NamespaceDecl" if word(node, "name") == "detail" => {}
        "NamespaceDecl" if node["isInline"] == true => {
            children(node, "Decl").for_each(|child| declare(scope, child, lines));
        }
        kind @ ("NamespaceDecl" | "CXXRecordDecl" | "RecordDecl" | "EnumDecl") => {
            let tag = if kind == "EnumDecl" { "enum" } else { word(node, "tagUsed") };
            lines.extend((!tag.is_empty()).then(|| format!("{name}: {tag}")));
            // Their order is the layout of a struct, and the values of an enum.
            let members = public_members(node);
            let parts = members
                .iter()
                .filter(|member| matches!(word(member, "kind"), "FieldDecl" | "EnumConstantDecl"));
            for (at, part) in parts.enumerate() {
                let value = children(part, "Expr").find_map(constant);
                let place = value.map_or(format!("at {at}"), |value| format!("= {value}"));
                lines.insert(format!("{name}::{}: {} {place}", word(part, "name"), type_of(part)));
            }
            members.iter().for_each(|member| declare(&format!("{name}::"), member, lines));
            let bases = items(&node["bases"]).filter(|base| word(base, "access") == "public");
            lines.extend(bases.map(|base| format!("{name}: derives from {}", type_of(base))));
        }
        "FunctionTemplateDecl" | "ClassTemplateDecl" | "TypeAliasTemplateDecl" => {
            let parameters: Vec<_> = children(node, "ParmDecl").map(template_parameter).collect();
            // The first is the pattern, and the others are its instances.
            let is_pattern = |child: &&Value| !word(child, "kind").ends_with("ParmDecl");
            if let Some(mut pattern) = children(node, "Decl").find(is_pattern).cloned() {
                pattern["name"] =
                    format!("{}<{}>", word(node, "name"), parameters.join(", ")).into();
                declare(scope, &pattern, lines);
            }
        }
        "FunctionDecl" | "CXXMethodDecl" | "CXXConstructorDecl" | "CXXConversionDecl" => {
            let constexpr = if node["constexpr"] == true { "constexpr " } else { "" };
            let function = format!("{name}: {constexpr}{}", type_of(node));
            for (at, parameter) in children(node, "ParmVarDecl").enumerate() {
                let has_default = !parameter["init"].is_null();
                lines.extend(has_default.then(|| format!("{function} has a default at {at}")));
            }
            lines.insert(function);
        }
        "TypedefDecl" | "TypeAliasDecl" | "VarDecl" => {
            lines.insert(format!("{name}: {}", type_of(node)));
        }
        "LinkageSpecDecl" => children(node, "Decl").for_each(|child| declare(scope, child, lines)),
        _ => {}
    }
}

fn public_members(node: &Value) -> Vec<&Value> {
    let mut is_public = word(node, "tagUsed") != "class";
    let members = children(node, "Decl").filter(|member| {
        if word(member, "kind") == "AccessSpecDecl" {
            is_public = word(member, "access") == "public";
        }
        is_public
    });
    members.collect()
}

/// The first literal or named constant in an expression.
fn constant(node: &Value) -> Option<&str> {
    let own = node["value"].as_str().or(node["referencedDecl"]["name"].as_str());
    own.or_else(|| items(&node["inner"]).find_map(constant))
}

fn template_parameter(node: &Value) -> String {
    let kind = Some(type_of(node)).filter(|kind| !kind.is_empty()).unwrap_or("typename");
    if node["defaultArg"].is_null() {
        return kind.to_owned();
    }
    format!("{kind} = {}", constant(node).unwrap_or(type_of(&node["defaultArg"])))
}
