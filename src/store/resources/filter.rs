//! What a list of resources can be narrowed and sorted by.

use std::time::Duration;

use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    health::Health,
    model::{ResourceId, text_enum},
    store::Matching,
};

#[derive(Clone, Default, PartialEq, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    pub team: Option<String>,
    pub offering: Option<String>,
    pub name: Option<String>,
    pub cluster: Option<String>,
    pub stage: Option<String>,
    /// `me`, or the owner's id or name.
    pub owner: Option<String>,
    /// `KEY=VALUE`, or a key alone for any value.
    pub label: Option<String>,
    /// Only those that have been idle for at least this long, such as `7d`.
    #[serde(default, deserialize_with = "crate::store::times::duration")]
    #[param(value_type = Option<String>)]
    pub idle_for: Option<Duration>,
    pub health: Option<Health>,
    /// Part of a name or an offering's name. With `match=part`, also of an offering's title.
    pub q: Option<String>,
    /// Whether its offering has changed in a way that an update would bring to it.
    pub behind: Option<bool>,
    /// Whether it is a run that has ended. Left out: those show only when `name`, `health` or `parent` is given.
    pub finished: Option<bool>,
    /// False for the objects that were found in the cluster and can be adopted.
    pub managed: Option<bool>,
    /// A stack's id, for its components.
    pub parent: Option<ResourceId>,
    /// Only those that need attention in this way. `unhealthy` leaves out components, since their stack is unhealthy too.
    #[param(inline)]
    pub attention: Option<Attention>,
    /// How `name` and `owner` are compared. Left out: `exact`. With `part`, any part of a name matches, in any case.
    #[serde(rename = "match")]
    #[param(inline)]
    pub matching: Option<Matching>,
    /// Left out: newest first. `health` has the worst first. Those without a value come last.
    #[param(inline)]
    pub sort: Option<SortColumn>,
    /// Reverses `sort`.
    pub descending: Option<bool>,
    /// Leaves out the components in the actor's teams, for a list that shows them under their stacks.
    #[serde(skip)]
    pub without_components: bool,
    /// The offerings whose titles match `q`, so that their resources match too.
    #[serde(skip)]
    pub offerings_matching_q: Vec<String>,
}

text_enum! {
    pub enum Attention {
        Unhealthy,
        Drifted,
        Expiring,
    }
}

text_enum! {
    pub enum SortColumn {
        Name,
        Health,
        Team,
        Stage,
        Owner,
        Cost,
        Expiry,
    }
}
