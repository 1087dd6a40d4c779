//! Authenticates a pipeline or another workload by its OIDC token.

use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation, errors::ErrorKind, jwk::Jwk};
use serde_json::Value;

use crate::{
    model::{Actor, Error, Result, workload},
    portal::Portal,
    values::one_line,
};

/// How far the clocks of the issuer and the portal may differ.
const LEEWAY_SECONDS: u64 = 10;

impl Portal {
    /// `team` is tried first, for a token that several teams trust.
    pub(super) async fn workload_actor(&self, token: &str, team: Option<&str>) -> Result<Actor> {
        let unreadable = |_| untrusted("It is neither one of the portal's tokens nor a signed JWT.");
        let header = jsonwebtoken::decode_header(token).map_err(unreadable)?;
        // These claims only say whose keys to verify the token with.
        let unverified: Value = jsonwebtoken::dangerous::insecure_decode_claims(token).map_err(unreadable)?;
        let issuer = unverified["iss"].as_str().unwrap_or_default();
        let catalog = self.catalog();
        if !catalog.teams.values().flat_map(|team| team.trust_entries()).any(|entry| entry.trusts(issuer)) {
            return Err(untrusted(&format!(
                "No Team has a valid trust entry for its issuer \"{:.200}\".",
                one_line(issuer)
            )));
        }
        let audience = self.settings.base_url();
        if audience.is_empty() {
            return Err(untrusted(
                "Its audience must be the portal's URL, and the platform team has not set AUTOMAT_URL.",
            ));
        }
        let keys = self.issuers.keys(&self.clusters.local().client, issuer, header.kid.as_deref()).await?;
        let claims = verify(token, &header, &keys, &audience)?;
        // The catalog is read again, because an entry may have been removed during the fetch.
        workload::actor_for(&self.catalog(), &claims, team).ok_or_else(|| {
            untrusted(&format!(
                "It is valid, but no trust entry accepts the claims of \"{}\". Check that the entry's issuer is exactly {issuer}, its when and triggeredBy, and that the Team is Ready.",
                workload::subject_of(&claims)
            ))
        })
    }
}

fn untrusted(why: &str) -> Error {
    Error::Untrusted(format!("The token is not accepted. {why}"))
}

/// Checks the signature, the audience and the period of validity, and gives the claims.
fn verify(token: &str, header: &Header, keys: &[Jwk], audience: &str) -> Result<Value> {
    let mut validation = Validation::new(header.alg);
    validation.leeway = LEEWAY_SECONDS;
    validation.validate_nbf = true;
    validation.set_audience(&[audience.to_owned(), format!("{audience}/")]);
    validation.set_required_spec_claims(&["exp", "aud", "sub"]);
    // A published symmetric key is no secret, so anyone could sign with it.
    let keys = keys
        .iter()
        .filter_map(|key| DecodingKey::from_jwk(key).ok())
        .filter(|key| key.family() != AlgorithmFamily::Hmac);
    for key in keys {
        let why = match jsonwebtoken::decode(token, &key, &validation).map_err(|error| error.into_kind()) {
            Ok(verified) => return Ok(verified.claims),
            Err(ErrorKind::ExpiredSignature) => "It has expired. Get a new one from its issuer.".into(),
            Err(ErrorKind::ImmatureSignature) => {
                "It is not valid yet. Check the clocks of the issuer and the portal.".into()
            }
            Err(ErrorKind::InvalidAudience) => format!("Its audience must be {audience}."),
            Err(ErrorKind::MissingRequiredClaim(claim)) => format!("It lacks the claim {claim}."),
            Err(_) => continue,
        };
        return Err(untrusted(&why));
    }
    Err(untrusted("None of its issuer's keys verifies its signature."))
}
