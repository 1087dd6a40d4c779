//! The OIDC issuer of a CI system. It signs whatever claims a test gives it, and counts how often it is asked for its keys.

use std::sync::{Arc, Mutex};

use aws_lc_rs::{
    rsa::{KeyPair, KeySize},
    signature::{KeyPair as _, RSA_PKCS1_SHA256},
};
use axum::{Json, Router, extract::State, routing::get};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::*;

#[derive(Clone)]
pub struct CiIssuer {
    pub url: String,
    /// The link between the portal and the issuer.
    pub proxy: Arc<Proxy>,
    state: Arc<Mutex<Keys>>,
}

struct Keys {
    key: KeyPair,
    generation: usize,
    fetches: usize,
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl CiIssuer {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Arc::new(Proxy::to(&listener.local_addr().unwrap().to_string()).await);
        let keys = Keys { key: KeyPair::generate(KeySize::Rsa2048).unwrap(), generation: 1, fetches: 0 };
        let issuer = Self { url: format!("http://{}", proxy.address), proxy, state: Arc::new(keys.into()) };
        let discovery = json!({"issuer": issuer.url, "jwks_uri": format!("{}/keys", issuer.url)});
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(async || Json(discovery)))
            .route("/keys", get(async |State(issuer): State<Self>| Json(issuer.keys())));
        tokio::spawn(axum::serve(listener, routes.with_state(issuer.clone())).into_future());
        issuer
    }

    /// Also has a key of an unknown type, and a symmetric one with the secret `published`.
    fn keys(&self) -> Value {
        let mut state = self.state.lock().unwrap();
        state.fetches += 1;
        let public = state.key.public_key();
        let [n, e] = [
            public.modulus().big_endian_without_leading_zero(),
            public.exponent().big_endian_without_leading_zero(),
        ]
        .map(base64);
        json!({"keys": [
            {"kty": "future", "kid": "other"},
            {"kty": "oct", "kid": "symmetric", "k": base64("published")},
            {"kty": "RSA", "alg": "RS256", "use": "sig", "kid": state.generation.to_string(), "n": n, "e": e},
        ]})
    }

    pub fn fetches(&self) -> usize {
        self.state.lock().unwrap().fetches
    }

    pub fn rotate(&self) {
        let mut state = self.state.lock().unwrap();
        state.key = KeyPair::generate(KeySize::Rsa2048).unwrap();
        state.generation += 1;
    }

    /// A token with these claims laid over good ones. The claim `kid` goes into its header.
    pub fn token(&self, world: &World, claims: Value) -> String {
        let now = chrono::Utc::now().timestamp();
        let mut whole = json!({"iss": self.url, "aud": world.url, "sub": "repo:example/shop:pull_request", "repository": "example/shop", "nbf": now, "exp": now + 900});
        json_patch::merge(&mut whole, &claims);
        let state = self.state.lock().unwrap();
        let header =
            json!({"alg": "RS256", "kid": claims.get("kid").unwrap_or(&json!(state.generation.to_string()))});
        let content = format!("{}.{}", base64(header.to_string()), base64(whole.to_string()));
        let mut signature = vec![0; state.key.public_modulus_len()];
        state
            .key
            .sign(
                &RSA_PKCS1_SHA256,
                &aws_lc_rs::rand::SystemRandom::new(),
                content.as_bytes(),
                &mut signature,
            )
            .unwrap();
        format!("{content}.{}", base64(signature))
    }

    pub fn job(&self, world: &World, claims: Value) -> Client {
        Client::with_token(&world.url, &self.token(world, claims))
    }

    /// A trust entry for the repository `example/shop`, with these further keys.
    pub fn entry(&self, name: &str, keys: &str) -> String {
        format!(
            "{{name: {name}, issuer: '{}', when: \"claims.repository == 'example/shop'\", {keys}}}",
            self.url
        )
    }
}
