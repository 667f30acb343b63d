//! A reading and its findings, as the commands show them.

use serde::Serialize;
use warpfit_core::reading::{AxisUse, Reading};
use warpfit_core::{IndexWidth, Lanes, Rule, Warning};

use crate::names::printable;

/// What a kernel's code shows, whatever the launch. Each field is a JSON key.
#[derive(Serialize)]
pub struct ShownReading {
    /// For x, y and z.
    pub indexing: [AxisUse; 3],
    /// The narrowest type that a block's index passes through on its way to an address.
    pub index_width: Option<IndexWidth>,
    /// `any` or `32`.
    pub lanes: Option<String>,
    /// All of them, whether or not they matter to some launch.
    pub findings: Vec<Warning>,
    /// What could not be followed.
    pub gap: Option<String>,
}

impl From<&Reading> for ShownReading {
    fn from(reading: &Reading) -> Self {
        Self {
            indexing: reading.axes.each_ref().map(|axis| axis.usage),
            index_width: reading.index_width,
            lanes: match reading.lanes {
                Lanes::Any => Some("any".to_owned()),
                Lanes::Exactly(lanes) => Some(lanes.to_string()),
                _ => None,
            },
            findings: reading.findings.iter().map(Warning::from).collect(),
            gap: reading.gap.clone(),
        }
    }
}

impl ShownReading {
    /// `direct,stride`: unused axes at the end are left out.
    pub fn axes(&self) -> String {
        let last = self.indexing.iter().rposition(|&axis| axis != AxisUse::Unused).unwrap_or(0);
        self.indexing.map(AxisUse::name)[..=last].join(",")
    }

    /// A finding in one line, with no cure.
    pub fn brief(finding: &Warning) -> String {
        let place = finding.place().map(|place| format!(" ({place})")).unwrap_or_default();
        printable(&format!("{}{place}", finding.message))
    }

    /// The finding that says when an index wraps.
    pub(crate) fn condition(&self) -> Option<&Warning> {
        self.findings.iter().find(|finding| finding.rule == Rule::IndexWidth)
    }
}
