//! The sample people of `automat dev`.

use crate::store::people::Identity;

pub(super) const DEV_ISSUER: &str = "automat-dev";

/// A sample person of `automat dev`.
pub struct DevRole {
    pub id: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    pub group: &'static str,
    /// The variable in the env file that holds their token.
    pub variable: &'static str,
}

pub const DEV_ROLES: &[DevRole] = &[
    DevRole {
        id: "member",
        name: "Payments developer",
        about: "Requests and manages the resources of team Payments.",
        group: "payments",
        variable: "AUTOMAT_TOKEN",
    },
    DevRole {
        id: "approver",
        name: "Payments approver",
        about: "A member of team Payments who also decides on its requests.",
        group: "payments-leads",
        variable: "AUTOMAT_TOKEN_APPROVER",
    },
    DevRole {
        id: "outsider",
        name: "Search developer",
        about: "A member of another team, who sees nothing of Payments.",
        group: "search",
        variable: "AUTOMAT_TOKEN_OUTSIDER",
    },
    DevRole {
        id: "admin",
        name: "Platform admin",
        about: "Sees and manages every team, and keeps the platform running.",
        group: "platform-admins",
        variable: "AUTOMAT_TOKEN_ADMIN",
    },
    DevRole {
        id: "auditor",
        name: "Auditor",
        about: "Reads everything but credentials, and changes nothing.",
        group: "auditors",
        variable: "AUTOMAT_TOKEN_AUDITOR",
    },
    DevRole {
        id: "dba",
        name: "DBA",
        about: "Is in no team, and decides on the requests that need the group dba.",
        group: "dba",
        variable: "AUTOMAT_TOKEN_DBA",
    },
];

impl DevRole {
    pub(super) fn identity(&self) -> Identity {
        Identity {
            issuer: DEV_ISSUER.into(),
            subject: self.id.into(),
            name: self.name.into(),
            other_names: Vec::new(),
            email: None,
            groups: vec![self.group.into()],
            groups_withheld: false,
            id_token: None,
        }
    }
}
