//! The use cases. Each takes an actor, checks their permission, and writes its change with an audit entry.
//!
//! Pages, the API and the workers all call these, so they cannot disagree about a rule. The rules themselves are
//! in `model`. A folder here imports only the folders that are declared above it.

mod error;
mod keys;
mod metrics;
mod settings;
mod wakeups;

mod clusters;

mod issuers;

mod app;

mod audit;

mod notifications;

mod offerings;

mod resources;

mod planning;

mod requests;

mod stacks;

mod observer;

mod delivery;

mod access;
mod dashboard;
mod maintenance;

pub use self::{
    access::{
        CreateToken, Credential, DEV_ROLES, DevRole, IssuedToken, PersonDetails, StartedLogin, Submission,
        issue_dev_token, random_secret,
    },
    app::{Backends, Portal},
    audit::{Head, Verification},
    clusters::{ClusterHandle, ClusterReport, Clusters, Registration},
    dashboard::{
        Activity, Attention, CostQuery, CostReport, Home, MAX_LISTED, NewAnnouncement, Overview, Sample,
        ServerReport, TeamDetails,
    },
    delivery::PauseCommand,
    keys::AuditKey,
    maintenance::{
        BulkAdoptionResult, BulkOperation, BulkUpdate, BulkUpdateResult, Candidates, ExpiryHold, Impact,
        PolicyReport, Reviewed, Stranded, Transfer,
    },
    notifications::{PreferenceChange, SendTest},
    offerings::{CatalogEntry, ConfigKind, ShippedOffering, StarterOffering},
    planning::{ChangeForm, CreateForm, PromotionForm},
    requests::RequestOutcome,
    resources::{
        AcrossStages, ActionObject, ComponentStatus, Components, Diagnosis, Inspection, OfferedAction,
        Origin, Source,
    },
    settings::Settings,
    wakeups::{Topic, Wakeups},
};
