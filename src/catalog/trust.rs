//! A team's compiled trust entries, and the choice of the one that accepts a token. An entry with a mistake accepts none.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use url::Url;

use super::{
    Diagnostic,
    expr::{Expr, Scope},
    names, unknown_names,
};
use crate::{
    crd::{TeamSpec, Trust},
    values::{Path, display_value, is_loopback_host},
};

/// A team's trust entries, compiled when they are first needed.
#[derive(Clone, Default)]
pub struct TrustCache(Arc<OnceLock<Vec<TrustEntry>>>);

pub struct TrustEntry {
    pub spec: Trust,
    condition: Result<Expr, Diagnostic>,
}

impl TrustCache {
    pub fn entries(&self, team: &TeamSpec) -> &[TrustEntry] {
        self.0.get_or_init(|| {
            team.trust.iter().enumerate().map(|(index, spec)| TrustEntry::compile(index, spec)).collect()
        })
    }
}

impl TrustEntry {
    fn compile(index: usize, spec: &Trust) -> Self {
        let mistake = |key: &str, message: String| Diagnostic { place: place(index, key), message };
        let condition = if is_issuer_url(&spec.issuer) {
            compile_condition(&spec.when).map_err(|message| mistake("when", message))
        } else {
            Err(mistake(
                "issuer",
                "Write the issuer's URL with https://, exactly as its tokens have it in the claim iss."
                    .into(),
            ))
        };
        Self { spec: spec.clone(), condition }
    }

    pub fn mistake(&self) -> Option<&Diagnostic> {
        self.condition.as_ref().err()
    }

    pub fn trusts(&self, issuer: &str) -> bool {
        self.spec.issuer == issuer && self.condition.is_ok()
    }

    /// Call it only with claims whose signature has been verified. A condition that fails counts as false.
    pub fn accepts(&self, claims: &Value) -> bool {
        let holds = |condition| Scope::default().with("claims", claims).eval_bool(condition).unwrap_or(false);
        self.spec.issuer == claims["iss"]
            && self.condition.as_ref().is_ok_and(holds)
            && (self.spec.triggered_by.is_none() || self.triggered_by(claims).is_some())
    }

    /// Who started the job, if the entry names the claim for that.
    pub fn triggered_by(&self, claims: &Value) -> Option<String> {
        let value = Path::from_api_server(self.spec.triggered_by.as_ref()?, claims).get(claims)?;
        (value.is_string() || value.is_number()).then(|| display_value(value)).filter(|name| !name.is_empty())
    }
}

fn place(index: usize, key: &str) -> String {
    format!("spec.trust[{index}].{key}")
}

/// Without TLS, anyone on the network could answer with their own keys.
pub fn is_safe_for_keys(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback_host))
}

fn is_issuer_url(text: &str) -> bool {
    text.trim() == text
        && Url::parse(text)
            .is_ok_and(|url| is_safe_for_keys(&url) && url.query().is_none() && url.fragment().is_none())
}

fn compile_condition(source: &str) -> Result<Expr, String> {
    let condition = Expr::compile(source)?;
    match condition
        .variables()
        .iter()
        .find(|name| *name != "claims" && !unknown_names::BUILT_IN.contains(&name.as_str()))
    {
        Some(name) => Err(format!(
            "There is no variable \"{name}\". The token's claims are in claims, as in claims.sub."
        )),
        None => Ok(condition),
    }
}

/// What compiles, and is probably not meant.
pub fn warnings(team: &TeamSpec, entries: &[TrustEntry]) -> Vec<Diagnostic> {
    let stages = || team.stages.iter().map(|stage| stage.name.as_str());
    let mut warnings = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        if entry.condition.as_ref().is_ok_and(|condition| condition.variables().is_empty()) {
            let message =
                "It reads no claim, so it cannot tell your jobs from anyone else's at this issuer.".into();
            warnings.push(Diagnostic { place: place(index, "when"), message });
        }
        if entry.spec.offerings.as_ref().is_some_and(Vec::is_empty) {
            let message = "An empty list allows no offering. Leave it out to allow all.".into();
            warnings.push(Diagnostic { place: place(index, "offerings"), message });
        }
        for name in entry.spec.stages.iter().flatten().filter(|name| team.stage(name).is_none()) {
            let message = format!("The team has no stage \"{name}\".{}", names::suggestion(name, stages()));
            warnings.push(Diagnostic { place: place(index, "stages"), message });
        }
    }
    warnings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ISSUER: &str = "https://ci.example.com";

    fn entry(keys: Value) -> TrustEntry {
        let mut spec = json!({"name": "ci", "issuer": ISSUER, "when": "claims.repository == 'example/shop'"});
        json_patch::merge(&mut spec, &keys);
        TrustEntry::compile(0, &serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn an_entry_accepts_only_its_issuer_and_what_meets_its_condition() {
        let good = json!({"iss": ISSUER, "repository": "example/shop", "user": {"login": "lead"}});
        assert!(entry(json!({})).accepts(&good));
        for claims in [
            json!({"iss": ISSUER, "repository": "example/other"}),
            json!({"iss": ISSUER}),
            json!({"iss": format!("{ISSUER}/"), "repository": "example/shop"}),
        ] {
            assert!(!entry(json!({})).accepts(&claims), "{claims}");
        }
        assert!(!entry(json!({"when": "claims.repository"})).accepts(&good));
        assert!(!entry(json!({"triggeredBy": "actor"})).accepts(&good));
        assert!(!entry(json!({"triggeredBy": "user"})).accepts(&good));
        assert_eq!(entry(json!({"triggeredBy": "user.login"})).triggered_by(&good).as_deref(), Some("lead"));
    }

    #[test]
    fn an_entry_with_a_mistake_trusts_nobody() {
        for (keys, place) in [
            (json!({"issuer": "http://ci.example.com"}), Some("issuer")),
            (json!({"issuer": "http://localhost.example.com"}), Some("issuer")),
            (json!({"issuer": "ci.example.com"}), Some("issuer")),
            (json!({"issuer": "https://ci.example.com?a"}), Some("issuer")),
            (json!({"issuer": "http://127.0.0.1:9000/realm"}), None),
            (json!({"when": "claims.sub =="}), Some("when")),
            (json!({"when": "repository == 'example/shop'"}), Some("when")),
            (json!({"when": "claims.groups.exists(group, group == 'ci')"}), None),
        ] {
            let entry = entry(keys.clone());
            assert_eq!(
                entry.mistake().map(|mistake| mistake.place.clone()),
                place.map(|key| super::place(0, key)),
                "{keys}"
            );
            assert_eq!(entry.trusts(&entry.spec.issuer), place.is_none(), "{keys}");
        }
    }
}
