//! The parts of an offering that is made of other offerings.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Target, any_value};

/// One resource of a stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Component {
    /// The resource is called NAME-COMPONENT.
    pub name: String,
    pub offering: String,
    /// CEL for each of that offering's inputs. It sees the other components' name and outputs under `components`.
    #[serde(default)]
    #[schemars(schema_with = "expressions")]
    pub inputs: BTreeMap<String, Value>,
    /// CEL. The component exists only while it is true.
    pub when: Option<String>,
    /// The components that must be ready first, besides those that its inputs refer to.
    #[serde(default)]
    pub after: Vec<String>,
}

/// YAML reads `2` and `true` as values, and not as text. They are expressions all the same.
fn expressions(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": any_value(generator)})
}

impl Target {
    /// The kind of a stack. No cluster serves it, because a stack has no object of its own.
    pub fn stack() -> Self {
        Self { api_version: "automat.internal/v1alpha1".into(), kind: "Stack".into() }
    }
}
